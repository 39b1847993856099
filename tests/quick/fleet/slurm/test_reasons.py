"""The reasons are spelt as Slurm 22.05 to 26.05 print them, with one or two of each family."""

import pytest

from repromatrix.fleet.slurm.commands import JobStatus
from repromatrix.fleet.slurm.reasons import can_never_start

GIVEN_UP = [
    "BadConstraints",
    "DependencyNeverSatisfied",
    "InvalidAccount",
    "InvalidQOS",
    "JobHoldMaxRequeue",
    "Reservation course was deleted",
    "Reservation course is invalid",
    "launch failed requeued held",
    "launch failure limit exceeded requeued held",
    "user env retrieval failed requeued held",
]
AGAINST_THE_RULES = [
    "AccountNotAllowed",
    "AssocMaxGRESPerJob",
    "AssocMaxWallDurationPerJobLimit",
    "Job's QOS not known, so it can't use this partition (gpu allows high)",
    "Job's QOS not permitted to use this partition (gpu allows high not normal)",
    "Job's account not permitted to use this partition (gpu allows lab not root)",
    "MaxMemPerLimit",
    "PartitionConfig",
    "PartitionNodeLimit",
    "PartitionTimeLimit",
    "QOSMaxCpuMinutesPerJobLimit",
    "QOSMaxMemoryPerNode",
    "QOSMinCpuNotSatisfied",
    "QOSMinGRES",
    "QOSNotAllowed",
    "uid 1000 not in group permitted to use this partition (gpu). groups allowed: lab",
]
ONLY_WAITING = [
    "AccountingPolicy",
    "AssocGrpCPUMinutesLimit",
    "AssocMaxJobsLimit",
    "BeginTime",
    "Constraints",
    "Dependency",
    "FedJobLock",
    "JobHeldAdmin",
    "JobHeldUser",
    "Licenses",
    "MaxGRESPerAccount",
    "MaxGRESRunMinsPerUser",
    "MaxPoweredUpNodes",
    "Nodes required for job are DOWN, DRAINED or reserved for jobs in higher priority partitions",
    "None",
    "PartitionDown",
    "PartitionInactive",
    "Priority",
    "QOSGrpNodeMinutes",
    "QOSMaxJobsPerUserLimit",
    "QOSMaxNodePerUserLimit",
    "QOSUsageThreshold",
    "ReqNodeNotAvail, UnavailableNodes:PartitionConfig",
    "Reservation",
    "Resources",
    "a reason of a later release",
    "job requeued in held state",
]
REASONS = GIVEN_UP + AGAINST_THE_RULES + ONLY_WAITING


def final_reasons(state, partitions="gpu", qos="normal"):
    return [reason for reason in REASONS if can_never_start(JobStatus(state, reason, partitions, qos))]


@pytest.mark.parametrize("state", ["PENDING", "REQUEUE_HOLD", "RESV_DEL_HOLD"])
def test_only_a_reason_that_no_waiting_mends_is_final(state):
    assert final_reasons(state) == GIVEN_UP + AGAINST_THE_RULES


def test_the_rules_of_one_partition_do_not_end_a_job_that_has_another():
    assert final_reasons("PENDING", partitions="gpu,short") == GIVEN_UP


def test_no_account_is_invalid_on_a_cluster_without_accounting():
    assert "InvalidAccount" not in final_reasons("PENDING", qos="(null)")


def test_a_job_that_has_started_is_never_withdrawn():
    assert final_reasons("RUNNING") == []
