"""Decides how many rounds a comparison needs, and has the cells take turns in each."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Sequence
from typing import Protocol

from repromatrix.incell.wire import MEASURED_BY, By
from repromatrix.triage.compare.comparison import Comparison, Entry, Likeness

log = logging.getLogger(__name__)

# The least and the most. Five samples of each are the fewest that give a 99% interval.
ROUNDS = {By.OUTPUT: (3, 5), By.VALUES: (3, 5), By.TIME: (6, 30), By.MEMORY: (5, 12)}
PATIENCE_SECONDS = 300  # after this, no round begins only to narrow an interval


class Sampled(Protocol):
    @property
    def has_a_pass(self) -> bool: ...

    def run_round(self) -> None: ...


def take_samples(
    cells: Sequence[Sampled],
    by: By,
    compare: Callable[[], Sequence[Comparison]],
    rounds: int | None,
    say: Callable[[str], None],
) -> None:
    least, most = (rounds, rounds) if rounds else ROUNDS[by]
    deadline = time.monotonic() + PATIENCE_SECONDS
    for number in range(1, most + 1):
        log.debug("round %d, on %d cells", number, len(cells))
        say(f"round {number}")
        # There and back, so that a drift in the machine's speed falls on all alike.
        for cell in cells if number % 2 else reversed(cells):
            cell.run_round()
        cells = [cell for cell in cells if cell.has_a_pass]
        if not cells or number == most:
            return
        if number >= least:
            is_out_of_time = by in MEASURED_BY and time.monotonic() > deadline
            if is_out_of_time or not any(_wants_more(each, entry) for each in compare() for entry in each.others):
                return


def _wants_more(comparison: Comparison, entry: Entry) -> bool:
    judgement = entry.judgement
    if comparison.by in MEASURED_BY:
        return judgement.verdict is Likeness.UNCLEAR and judgement.ratio is not None
    return judgement.verdict is Likeness.DIFFERS  # a coin may fall the same way three times
