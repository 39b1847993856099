"""The paragraph that ends `bisect --by`. A difference is never called a failure or a fix."""

from __future__ import annotations

from collections.abc import Iterator

from repromatrix.incell.wire import By
from repromatrix.matrix.words import setting
from repromatrix.triage.bisect.differences import Differences, Pair
from repromatrix.triage.bisect.text import code_span, link_between
from repromatrix.util.text import listed, plain

_DETAIL_WIDTH = 300
_MOST_OBSTACLES = 3


def paragraph(found: Differences, repro: str, axis: str, by: By) -> str:
    return plain(" ".join(_sentences(found, repro, axis, by)))


def _sentences(found: Differences, repro: str, axis: str, by: By) -> Iterator[str]:
    yield f"Bisected the {by} of {code_span(repro)}."
    ends = found.ends
    if ends is None:
        yield "No two versions could be compared."
    elif ends.judgement.agrees:
        yield f"No change was found: {_both(ends, axis)} agree, so no version between them was run."
    elif not ends.differs:
        yield f"It is unclear whether {_both(ends, axis)} differ{_detail(ends)}, so no version between them was run."

    for change in found.changes:
        yield f"It differs between {_both(change.pair, axis)}{_detail(change.pair)}."
        if change.unjudged:
            yield f"The change came in {listed([*change.unjudged, change.pair.after], 'or', limit=10)}."
        if link := link_between(axis, change.pair.before, change.pair.after):
            yield link
    for pair in found.unconfirmed:
        yield f"A difference between {_both(pair, axis)} did not show again, so neither is blamed."

    tried = dict.fromkeys(version for pair in found.tried for version in (pair.before, pair.after))
    unjudged = [version for version in tried if version in found.obstacles]
    for version in unjudged[:_MOST_OBSTACLES]:
        yield f"No verdict for {setting(axis, version)} ({code_span(found.obstacles[version])})."
    if tried:
        yield f"Tried {listed(list(tried), limit=20)}; no other version was run."


def _both(pair: Pair, axis: str) -> str:
    return f"{setting(axis, pair.before)} and {pair.after}"


def _detail(pair: Pair) -> str:
    return f" ({code_span(plain(pair.detail, _DETAIL_WIDTH))})"
