import pytest
from support.made_up_runs import cell

from repromatrix.matrix.conditions.parse import parse_condition
from repromatrix.matrix.normalise import make_cell
from repromatrix.report.headings import observed_axes
from repromatrix.stack.cards import own_names
from repromatrix.stack.host import Gpu, Vendor
from repromatrix.stack.observed import check, digest, fields
from repromatrix.triage.explain.evidence import Evidence

GENERIC = "AMD Radeon Graphics"
XTX = Gpu(Vendor.AMD, "GPU-1", "AMD Radeon RX 7900 XTX", "gfx1100")
XT = Gpu(Vendor.AMD, "GPU-2", "AMD Radeon RX 7900 XT", "gfx1100")
RX_6700 = Gpu(Vendor.AMD, "GPU-3", "AMD Radeon RX 6700 XT", "gfx1031")
MI300 = Gpu(Vendor.AMD, "GPU-4", "AMD Instinct MI300X OAM", "gfx942")


def seen(leased, name, arch, **more):
    """Return the stack of a cell that has leased these cards, and whose runtime gives each this name."""
    device = {"name": name, "arch": arch, "memory": 0, "uuid": None}
    observed = {"rocm": "6.4", "gpus": len(leased), "devices": [device] * len(leased), "gpu": name, "arch": arch}
    observed.update(more)
    if cards := own_names(leased, observed):
        observed["card"] = cards
    return observed


def errors(gpu, observed):
    return check(make_cell({"rocm": "6.4", "gpu": gpu, "gpus": str(observed["gpus"])}), observed).errors


@pytest.mark.parametrize(("gpu", "card"), [("RX 7900 XTX", XTX), ("MI300X", MI300)])
def test_a_marketing_name_matches_though_the_runtime_has_none(gpu, card):
    observed = seen([card], GENERIC, card.arch)
    assert errors(gpu, observed) == []
    assert parse_condition({"gpu": gpu}).holds(fields(observed))
    assert errors("RX 6800", observed) == [f"declared GPU RX 6800, but found {GENERIC} ({card.arch})"]


def test_every_card_must_match():
    assert errors("XTX", seen([XTX, XT], GENERIC, "gfx1100"))


def test_an_override_is_recorded_beside_the_cards_own_architecture():
    observed = seen([RX_6700], RX_6700.name, "gfx1030", gfx_override="10.3.0")
    assert errors("gfx1031", observed) == []
    assert parse_condition("gpu=gfx1031, arch=gfx1030", any_field=True).holds(fields(observed))
    [heading] = observed_axes([cell(declared={"rocm": "6.4"}, **observed)])
    assert heading["GPU"] == "Radeon RX 6700 XT (gfx1031) as gfx1030"


def test_another_architecture_with_no_override_is_another_card():
    assert errors("gfx1031", seen([RX_6700], GENERIC, "gfx1030"))


def test_one_card_under_two_names_is_no_difference_to_explain():
    names = (GENERIC, XTX.name)
    cells = [cell(name, declared={"rocm": "6.4"}, **seen([XTX], name, XTX.arch)) for name in names]
    assert Evidence(cells).main == []


def test_cards_that_the_runtime_calls_alike_are_different_stacks():
    assert digest(seen([XTX], GENERIC, "gfx1100")) != digest(seen([XT], GENERIC, "gfx1100"))


def test_explain_weighs_the_card_as_it_does_any_axis():
    cells = [cell(card.uuid, declared={"rocm": "6.4"}, **seen([card], GENERIC, card.arch)) for card in (XTX, RX_6700)]
    assert [factor.axis for factor in Evidence(cells).main] == ["gpu"]
