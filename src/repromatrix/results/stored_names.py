"""The names under which tests are stored. Masking must never give two tests one name."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator

from repromatrix.results.masking import Mask


def stored_names(mask: Mask, test_ids: Iterable[str]) -> dict[str, str]:
    """Return the stored name of each test. Give all the tests of a file, before any is selected.

    Tests that would share a name are numbered: `test[***#1]`, `test[***#2]`. An id that needs no masking never changes.
    """
    names = {test_id: _masked(mask, test_id) for test_id in test_ids}
    tests_named = defaultdict(list)
    for test_id, name in names.items():
        tests_named[name].append(test_id)

    taken = set(tests_named)
    for name in sorted(tests_named):
        if len(tests_named[name]) == 1:
            continue
        changed = [test_id for test_id in tests_named[name] if test_id != name]
        # Not in pytest's order, which a plugin or a set of parameters shuffles anew in each cell.
        changed.sort(key=lambda test_id: (mask.secret_ranks(test_id), test_id))
        free_names = (numbered for numbered in _numbered(mask, name) if numbered not in taken)
        for test_id in changed:
            names[test_id] = next(free_names)
            taken.add(names[test_id])
    return names


def _masked(mask: Mask, test_id: str) -> str:
    file, colons, name = test_id.partition("::")
    return file + colons + mask.test_name(name)


def _numbered(mask: Mask, name: str) -> Iterator[str]:
    bracket = "]" if name.endswith("]") else ""
    for number in itertools.count(1):
        yield _masked(mask, f"{name.removesuffix(bracket)}#{number}{bracket}")
