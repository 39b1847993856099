"""Compares what two cells printed. Only what is steady from one repeat to the next counts.

Lines are matched by their words, and then by their order among lines with the same words. So an extra line, or one
that two processes garble, does not hide a difference in another.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter

from repromatrix.triage.compare.comparison import Judgement, Likeness, unclear
from repromatrix.triage.compare.numbers import are_own_versions, compare_numbers
from repromatrix.triage.compare.printed import Line, Printed
from repromatrix.util.text import count, plain

MOST_LINES_SHOWN = 3
LINE_WIDTH = 110
NOTHING = "it prints nothing"
_CONTEXT = 30  # characters before the first difference in a long line


@dataclass(frozen=True)
class Output:
    repeats: Sequence[Printed]
    stack: Mapping[str, str]


@dataclass(frozen=True)
class _SteadyLine:
    line: Line
    varying: frozenset[int]  # the places of those numbers that vary


@dataclass
class _Summary:
    """What a cell's repeats have in common."""

    steady: dict[str, list[_SteadyLine]] = field(default_factory=dict)  # by template
    unordered: set[str] = field(default_factory=set)  # templates whose lines come in any order
    unsteady: dict[str, Line] = field(default_factory=dict)  # templates that come more often in some repeats
    order: list[Line] | None = None  # if it is the same every time

    def what_varies(self) -> Line | None:
        partly = (each.line for lines in self.steady.values() for each in lines if each.varying)
        return next(chain(partly, self.unsteady.values()), None)


@dataclass
class _Differences:
    pairs: list[tuple[Line, Line]] = field(default_factory=list)  # with the same words
    only_before: list[Line] = field(default_factory=list)
    only_after: list[Line] = field(default_factory=list)
    close: list[tuple[Line, Line]] = field(default_factory=list)


def compare_output(baseline: Output, other: Output) -> Judgement:
    repeats = [*baseline.repeats, *other.repeats]
    if not any(printed.lines for printed in repeats):
        return unclear(NOTHING)
    cut_at = min((len(printed.lines) for printed in repeats if printed.is_cut), default=None)
    before = _summarise([printed.lines[:cut_at] for printed in baseline.repeats])
    after = _summarise([printed.lines[:cut_at] for printed in other.repeats])

    found = _differences(before, after, baseline.stack, other.stack)
    changed = len(found.pairs) + max(len(found.only_before), len(found.only_after))
    if changed:
        return Judgement(Likeness.DIFFERS, f"in {count(changed, 'line')}", lines=_shown(found))
    if line := after.what_varies() or before.what_varies():
        where = "" if after.what_varies() else " on the baseline"
        return unclear(f"it varies between repeats{where}: {plain(line.text, LINE_WIDTH)}")
    if moved := _first_out_of_order(before, after):
        return Judgement(Likeness.DIFFERS, "in the order of its lines", lines=_shown(_Differences([moved])))
    if cut_at is not None:
        return unclear(f"it prints too much to keep; the first {count(cut_at, 'line')} agree")
    if found.close:
        detail = f"within tolerance in {count(len(found.close), 'line')}"
        return Judgement(Likeness.CLOSE, detail, lines=_shown(_Differences(found.close[:1])))
    return Judgement(Likeness.SAME)


def first_other_number(one: Output, other: Output) -> tuple[Line, Line] | None:
    """Return the first two lines with the same words and different numbers, of single executions."""
    # Sorted, since one execution cannot show that their order is steady.
    before, after = (_summarise([sorted(each.repeats[0].lines, key=attrgetter("numbers"))]) for each in (one, other))
    pairs = _differences(before, after, one.stack, other.stack).pairs
    return next((pair for pair in pairs if not pair[0].is_warning), None)


def _summarise(repeats: Sequence[Sequence[Line]]) -> _Summary:
    summary = _Summary()
    grouped = [_by_template(lines) for lines in repeats]
    for template in dict.fromkeys(chain.from_iterable(grouped)):
        occurrences = [group.get(template, []) for group in grouped]
        if len(set(map(len, occurrences))) > 1:
            summary.unsteady[template] = max(occurrences, key=len)[0]
            continue
        numbers = [[line.numbers for line in lines] for lines in occurrences]
        if not _all_equal(numbers) and _all_equal([sorted(each) for each in numbers]):
            summary.unordered.add(template)
            occurrences = occurrences[:1]
        summary.steady[template] = [_steady_line(lines) for lines in zip(*occurrences, strict=True)]
    if _all_equal([[line.template for line in lines] for lines in repeats]):
        summary.order = list(repeats[0])
    return summary


def _by_template(lines: Sequence[Line]) -> dict[str, list[Line]]:
    by_template = defaultdict(list)
    for line in lines:
        by_template[line.template].append(line)
    return by_template


def _all_equal(items: Sequence[object]) -> bool:
    return all(item == items[0] for item in items)


def _steady_line(repeats: Sequence[Line]) -> _SteadyLine:
    varying = set()
    for place, (first, *others) in enumerate(zip(*(line.numbers for line in repeats), strict=True)):
        if any(compare_numbers(first, other) is Likeness.DIFFERS for other in others):
            varying.add(place)
    return _SteadyLine(repeats[0], frozenset(varying))


def _differences(
    before: _Summary, after: _Summary, before_stack: Mapping[str, str], after_stack: Mapping[str, str]
) -> _Differences:
    found = _Differences()
    for template in before.steady | after.steady:
        if template in before.unsteady or template in after.unsteady:
            continue
        olds, news = before.steady.get(template, []), after.steady.get(template, [])
        if template in before.unordered or template in after.unordered:
            olds, news = (sorted(lines, key=lambda each: each.line.numbers) for lines in (olds, news))
        for old, new in zip(olds, news, strict=False):
            verdicts = set(_verdicts(old, before_stack, new, after_stack))
            if Likeness.DIFFERS in verdicts:
                found.pairs.append((old.line, new.line))
            elif Likeness.CLOSE in verdicts:
                found.close.append((old.line, new.line))
        found.only_before += [each.line for each in olds[len(news) :]]
        found.only_after += [each.line for each in news[len(olds) :]]

    # A line that one cell alone has may be one that the other prints in a new way each time.
    if not (found.only_before and found.only_after):
        if after.unsteady:
            found.only_before.clear()
        if before.unsteady:
            found.only_after.clear()
    return found


def _verdicts(
    old: _SteadyLine, old_stack: Mapping[str, str], new: _SteadyLine, new_stack: Mapping[str, str]
) -> Iterator[Likeness]:
    for place, (one, other) in enumerate(zip(old.line.numbers, new.line.numbers, strict=True)):
        is_steady = place not in old.varying and place not in new.varying
        if is_steady and one != other and not are_own_versions(one, old_stack, other, new_stack):
            yield compare_numbers(one, other)


def _first_out_of_order(before: _Summary, after: _Summary) -> tuple[Line, Line] | None:
    pairs = zip(before.order or [], after.order or [], strict=False)
    return next(((old, new) for old, new in pairs if old.template != new.template), None)


def _shown(found: _Differences) -> list[str]:
    shown = []
    for old, new in found.pairs[:MOST_LINES_SHOWN]:
        start = _start_of_excerpt(old.text, new.text)
        shown += [_excerpt("-", old, start), _excerpt("+", new, start)]
    room = max(0, MOST_LINES_SHOWN - len(found.pairs))
    shown += [_excerpt("-", line) for line in found.only_before[:room]]
    shown += [_excerpt("+", line) for line in found.only_after[:room]]
    return shown


def _start_of_excerpt(one: str, other: str) -> int:
    unequal = (place for place, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    first = next(unequal, 0)
    return first - _CONTEXT if first > LINE_WIDTH - _CONTEXT else 0


def _excerpt(sign: str, line: Line, start: int = 0) -> str:
    text = f"...{line.text[start:]}" if start else line.text
    return f"{sign} {plain(text, LINE_WIDTH)}"
