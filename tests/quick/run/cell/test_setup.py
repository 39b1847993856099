import pytest

from repromatrix.run.cell.setup import device_lists, within_lease
from repromatrix.stack.host import Gpu, Vendor


@pytest.mark.parametrize(
    ("wanted", "visible"),
    [("0", "a"), ("1, 0", "b,a"), ("", ""), ("-1", ""), ("2", ""), ("1,2,0", "b"), ("GPU-c", ""), ("\xb2", "")],
)
def test_a_cells_own_device_list_never_leaves_its_lease(wanted, visible):
    assert within_lease("a,b", wanted) == visible


@pytest.mark.parametrize(
    ("own", "for_hip"),
    [
        ({}, "0,1"),
        ({"CUDA_VISIBLE_DEVICES": "1,0"}, "1,0"),
        ({"HIP_VISIBLE_DEVICES": "1, 0"}, "1, 0"),
        ({"HIP_VISIBLE_DEVICES": "", "CUDA_VISIBLE_DEVICES": "1,0"}, ""),
    ],
)
def test_hip_reads_a_cells_own_list_within_the_lease(own, for_hip):
    leased = [Gpu(Vendor.AMD, uuid, "AMD Instinct MI210", "gfx90a") for uuid in ("GPU-a", "GPU-b")]
    lists = device_lists(leased, own, renumbered=False)
    assert lists["ROCR_VISIBLE_DEVICES"] == "GPU-a,GPU-b"
    assert lists["HIP_VISIBLE_DEVICES"] == for_hip
