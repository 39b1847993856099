import pytest

from repromatrix.fleet.slurm.shared_limits import is_beyond, limit_named_by

REQUEST = "cpu=2,mem=1.50G,node=1,billing=2,gres/gpu=4"


@pytest.mark.parametrize(
    ("reason", "named"),
    [
        ("QOSMaxGRESPerUser", ("MaxTRESPerUser", "gres")),
        ("QOSMaxCpuPerUserLimit", ("MaxTRESPerUser", "cpu")),
        ("MaxMemoryPerAccount", ("MaxTRESPerAccount", "mem")),
        ("QOSGrpMemLimit", ("GrpTRES", "mem")),
        ("QOSGrpGRESMinutes", None),
        ("QOSMaxJobsPerUserLimit", None),
        ("Resources", None),
    ],
)
def test_a_reason_names_its_limit_and_resource(reason, named):
    assert limit_named_by(reason) == named


@pytest.mark.parametrize(
    ("limits", "kind", "expected"),
    [
        (["gres/gpu=2"], "gres", True),
        (["cpu=64,gres/gpu=0", ""], "gres", True),
        (["mem=1500M"], "mem", True),
        (["mem=1536M"], "mem", False),
        (["gres/gpu=4,mem=1M"], "gres", False),
        (["gres/gpu:a100=1"], "gres", False),
        (["gres/gpu=2", "gres/gpu=8"], "gres", False),
        ([], "gres", False),
    ],
)
def test_a_request_is_beyond_only_a_limit_that_no_qos_raises(limits, kind, expected):
    assert is_beyond(REQUEST, limits, kind) == expected
