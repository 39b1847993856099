"""Plants a rule on one or two axes of a grid with holes in it, and checks that `explain` finds it."""

from hypothesis import given, settings
from hypothesis import strategies as st
from support.planted_runs import grid, planted

from repromatrix.triage.explain import explain

AXES = {
    "torch": ["2.8.0", "2.9.1", "2.10.0", "2.11.0"],
    "driver": ["525.60.13", "535.104.05", "550.54.14"],
    "gpus": [1, 2],
    "python": ["3.10.4", "3.11.7"],
}
WHOLE_GRID = grid(**AXES)


@st.composite
def failing_values(draw):
    """Draw one or two axes, each with some but not all of its values."""
    axes = draw(st.lists(st.sampled_from(list(AXES)), min_size=1, max_size=2, unique=True))
    values = {}
    for axis in axes:
        choices = AXES[axis]
        values[axis] = draw(st.sets(st.sampled_from(choices), min_size=1, max_size=len(choices) - 1))
    return values


@st.composite
def parts_of_the_grid(draw):
    """Draw the whole grid, most of it or a few cells."""
    share = draw(st.sampled_from([1, 0.6, 0.15]))
    # One byte for each cell: a single draw is far quicker than one for each.
    lots = draw(st.binary(min_size=len(WHOLE_GRID), max_size=len(WHOLE_GRID)))
    return [record for record, lot in zip(WHOLE_GRID, lots, strict=True) if lot < 256 * share]


def axes_that_separate_alone(failing, passing):
    axes = set()
    for axis in AXES:
        failing_with = {record.observed[axis] for record in failing}
        passing_with = {record.observed[axis] for record in passing}
        if failing_with.isdisjoint(passing_with):
            axes.add(axis)
    return axes


@settings(max_examples=240)
@given(cells=parts_of_the_grid(), bad_values=failing_values(), join=st.sampled_from([all, any]))
def test_a_planted_rule_is_recovered_or_the_holes_allow_a_smaller_one(cells, bad_values, join):
    def fails(stack):
        return join(stack[axis] in values for axis, values in bad_values.items())

    failing = [record for record in cells if fails(record.observed)]
    passing = [record for record in cells if not fails(record.observed)]
    explanations = explain(planted(cells, fails))
    if not failing:
        assert explanations == []
        return
    (explanation,) = explanations
    if not passing:
        assert explanation.axes == []
        assert explanation.workaround is None
        return

    named_axes = set(explanation.axes)
    single_axes = axes_that_separate_alone(failing, passing)
    if cells == WHOLE_GRID:
        assert named_axes == set(bad_values)
    elif single_axes:
        assert named_axes == single_axes
    else:
        assert named_axes >= set(bad_values)

    axes_in_one_rule = 1 if single_axes else 2
    has_rivals = len(explanation.axes) > axes_in_one_rule
    assert ("cannot say" in explanation.rule) == has_rivals
    assert (explanation.next_cell is not None) == has_rivals

    assert explanation.workarounds
    for workaround in explanation.workarounds:
        assert workaround.cell in [record.id for record in failing]
        assert workaround.passing in [record.id for record in passing]
