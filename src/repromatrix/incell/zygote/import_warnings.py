"""What an import does to the `warnings` module, kept so that it can happen when a repro asks for that import."""

from __future__ import annotations

import contextlib
import re
import warnings
from collections.abc import Iterator
from typing import Any


class ImportWarnings:
    def __init__(self) -> None:
        self._raised: list[warnings.WarningMessage] = []
        self._first_filters: list[Any] = []
        self._last_filters: list[Any] = []

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        """Keep the warnings and the new filters of a block, and leave no trace of either."""
        with warnings.catch_warnings(record=True) as self._raised:
            warnings.resetwarnings()
            warnings.filterwarnings("always", module=".*")  # no other filter is spelt so, and could replace it
            (marker,) = warnings.filters
            yield
            filters = list(warnings.filters)
        position = filters.index(marker)
        self._first_filters = filters[:position]
        self._last_filters = filters[position + 1 :]

    def could_raise(self) -> bool:
        """Whether the filters now in force might turn one of the warnings into an exception."""
        for action, pattern, category, *_ in warnings.filters:
            for raised in self._raised:
                matches = not isinstance(pattern, re.Pattern) or pattern.match(str(raised.message))
                if action == "error" and matches and issubclass(raised.category, category):
                    return True
        return False

    def replay(self) -> None:
        for raised in self._raised:
            warnings.warn_explicit(raised.message, raised.category, raised.filename, raised.lineno)
        kept = [entry for entry in warnings.filters if entry not in self._first_filters]
        appended = [entry for entry in self._last_filters if entry not in kept]
        warnings.resetwarnings()  # which also tells the module that its filters have changed
        warnings.filters[:] = [*self._first_filters, *kept, *appended]  # type: ignore[index]
