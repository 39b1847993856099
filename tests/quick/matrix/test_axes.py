"""The table of axes, and the orders that users see."""

import pytest

from repromatrix.errors import InputError
from repromatrix.matrix import axes, names
from repromatrix.matrix.axes.base import Axis, Check
from repromatrix.matrix.normalise import make_cell
from repromatrix.matrix.words import axis_name, setting


@pytest.mark.parametrize("name", axes.AXES)
def test_every_axis_in_the_table_has_a_check_of_its_own(name):
    assert type(axes.AXES[name]).check is not Axis.check


def test_no_two_axes_share_a_spelling():
    spellings = list(axes.AXES)
    for axis in axes.AXES.values():
        spellings += axis.aliases
    assert len(spellings) == len(set(spellings))


def test_a_member_of_a_family_is_an_axis_with_its_own_name():
    numpy = axes.axis_for("packages.numpy")
    assert numpy.name == "packages.numpy"
    assert numpy.label == "numpy"
    assert axes.axis_for("env.MODE").heading == "$MODE"


@pytest.mark.parametrize("name", ["from_the_future", "future.member", "torch.member"])
def test_an_axis_that_this_release_does_not_know_can_be_reported(name):
    assert axis_name(name) == name
    assert setting(name, "1") == f"{name} 1"
    assert axes.axis_for(name).check("1", {name: "1"}) == Check(unconfirmed=[name])


def test_declared_values_keep_the_order_that_ids_depend_on():
    order = [
        "torch",
        "python",
        "cuda",
        "driver",
        "gpu",
        "gpus",
        "packages.a",
        "packages.b",
        "env.A",
        "image",
        "modules",
    ]
    values = {"torch": "2.5", "python": "3.11", "cuda": "12.4", "gpu": "A100"}
    cell = make_cell({axis: values.get(axis, "2") for axis in reversed(order)})
    assert list(cell.declared) == order


def test_an_unknown_key_is_answered_with_the_list_of_axes():
    with pytest.raises(InputError) as raised:
        names.axis_name("zzz")
    listed = "torch, python, cuda, rocm, driver, gpus, gpu, os, image, interpreter, modules, resolution, packages, env"
    assert str(raised.value).endswith(f"The axes are {listed}.")


def test_explain_prefers_fields_in_a_fixed_order():
    assert axes.stack_fields() == ["torch", "gpus", "cuda", "rocm", "driver", "gpu", "python", "os", "build"]
    assert axes.place_axes() == ["image", "modules", "interpreter"]


def test_a_summary_names_the_software_then_the_gpus_then_the_declared_extras():
    summary = axes.summary_fields(["torch", "packages.numpy", "env.MODE", "image"])
    software = ["torch", "python", "os", "build"]
    gpus = ["cuda", "rocm", "driver", "gpus", "gpu"]
    assert summary == [*software, *gpus, "packages.numpy", "env.MODE"]


def test_nothing_that_may_come_from_a_variable_escapes_masking():
    assert not {"env", "image", "interpreter", "modules"} & set(axes.never_masked())
