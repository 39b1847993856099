"""Finds secrets in a text, whole or in pieces, in time that is linear in the text's length."""

from __future__ import annotations

import bisect
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from repromatrix.results import spellings
from repromatrix.util.text import COLOUR_CODE

HIDDEN = "***"
NEVER = "(?!)"  # a pattern that matches nothing

_SHORTEST_SECRET = 4  # masking "1" would wreck a log and hide nothing
_PIECE_AT_CUT = 6  # "Running test..." says nothing of "test-token"
_SHORT_PIECE = 8  # gives a secret away, unless it reads like a word
_LONG_PIECE = 12  # gives it away however it reads
_FEWEST_DIFFERENT_CHARACTERS = 3  # "00000000" and "-------B" are in many logs
_PROBE = 4  # characters that are looked up to learn whether a piece may be near
_STRIDE = _SHORT_PIECE - _PROBE + 1  # every piece holds a whole probe
_REACH_FROM_CUT = 32  # what is longer is found as a piece
_SHORTEST_CUT_TEXT = 400  # a message may have been cut off at its end, with no ellipsis
_EDGE = "\0"  # no variable's value holds one

# What wrapping, quoting, escaping again or colouring puts in the middle of a secret.
_FILLER = re.compile(
    rf"""(?:
        \nE[ ]+(?:[-+][ ])?    # pytest's margin, and that of its diffs
      | (?<=\s)b(?=['"])       # the next line of a bytes literal
      | ',(?=\s)             # a list of its characters
      | \\+n?
      | [\s'"]
      | {COLOUR_CODE.pattern}
    )+""",
    re.VERBOSE,
)
_CUT = re.compile(
    r"""
        \.{3,} | …
      | [ ]\[\.\.\.\]       # textwrap.shorten
      | \[\d+[ ]chars\]     # unittest
      | \n\[repromatrix:[ ]\d+[ ]bytes[ ]of[ ]output[ ]left[ ]out\]\n
    """,
    re.VERBOSE,
)
_SHORTENED_DIFF = re.compile(r"Skipping \d+ identical")
_DIFF_LINE = re.compile(r"^E? +[-+] (?P<text>.*)", re.MULTILINE)
_NOT_IN_WORDS = re.compile(r"[0-9][A-Za-z]|[!#$%&*?@^~]|(?<![0-9])\+|[^\x00-\x7f]")
_LIST_OF_NUMBERS = re.compile(r"[0-9]*([.,;][0-9]*){3,}")  # "0,1,2,3" names GPUs, and is in many a tensor
_SCHEME_OR_PATH = re.compile(r"\b[a-z]{2,12}://|(?<![^\s:=,;/])/[^\s:,;]+")  # "https://", or "/opt/a" in "-I=/opt/a"


class _Span(NamedTuple):
    start: int
    end: int
    label: str = HIDDEN


class SecretSearch:
    """`secrets` maps a value to the label that replaces it. A mere piece of one always becomes stars.

    Those labels, and `other_labels`, are not masked again.
    """

    def __init__(self, secrets: Mapping[str, str], other_labels: Iterable[str] = ()) -> None:
        long_enough = [secret for secret in secrets if len(secret) >= _SHORTEST_SECRET]
        self._ranks: dict[str, int] = {}  # for each spelling, which secret it is
        for rank, secret in enumerate(long_enough):
            self._ranks.update(dict.fromkeys(_whole_spellings(secret), rank))
        self._ranks.update({secret: rank for rank, secret in enumerate(long_enough)})  # one may spell another

        self._labels = {label: label for label in {*secrets.values(), *other_labels} - {HIDDEN}}
        self._labels.update({spelling: secrets[long_enough[rank]] for spelling, rank in self._ranks.items()})
        self._whole_pattern = re.compile(any_of(self._labels))

        parts = [part for secret in long_enough for part in _private_parts(secret)]
        self._pieces = {piece for part in parts for piece in _pieces_of(part)}
        self._piece_lengths = sorted({len(piece) for piece in self._pieces}, reverse=True)
        self._probes = {probe for piece in self._pieces for probe in _windows(piece, _PROBE)}
        all_spellings = [spelling for part in parts for spelling in _whole_spellings(part)]
        self._all_spellings = _EDGE + _EDGE.join(all_spellings) + _EDGE

    def hide(self, text: str) -> str:
        if not self._ranks:
            return text
        spans = [*self._whole_secrets(text), *self._pieces_anywhere(text), *self._pieces_at_cuts(text)]
        kept = []
        position = 0
        for span in _merged(spans):
            kept += [text[position : span.start], span.label]
            position = span.end
        return "".join(kept) + text[position:]

    def ranks(self, text: str) -> list[int]:
        """Return which secrets the text holds, by their places in `secrets`."""
        return [self._ranks[found] for found in self._whole_pattern.findall(text) if found in self._ranks]

    def _whole_secrets(self, text: str) -> Iterator[_Span]:
        for match in self._whole_pattern.finditer(text):
            yield _Span(match.start(), match.end(), self._labels[match[0]])

    def _pieces_anywhere(self, text: str) -> list[_Span]:
        if not self._pieces:
            return []
        bare = _FILLER.sub("", text)
        spans: list[_Span] = []
        for probe in range(0, len(bare), _STRIDE):
            if bare[probe : probe + _PROBE] in self._probes:
                spans += self._pieces_around(bare, probe)
        return _with_filler(_merged(spans), text) if spans else []

    def _pieces_around(self, bare: str, probe: int) -> Iterator[_Span]:
        for start in range(max(probe - _STRIDE + 1, 0), probe + 1):
            for length in self._piece_lengths:
                piece = bare[start : start + length]
                if piece in self._pieces:
                    yield _Span(start, start + len(piece))
                    break

    def _pieces_at_cuts(self, text: str) -> Iterator[_Span]:
        """Find what shortening left of a secret. So near to a cut, less is enough to recognise it."""
        for cut in _CUT.finditer(text):
            before = text[cut.start() - 1 : cut.start()]
            after = text[cut.end() : cut.end() + 1]
            may_be_prose = not before.strip() or not after.strip()
            yield from self._piece_before(text, cut.start(), may_be_prose=may_be_prose)
            yield from self._piece_after(text, cut.end(), may_be_prose=may_be_prose)
        if len(text) >= _SHORTEST_CUT_TEXT:
            yield from self._piece_before(text, len(text), may_be_prose=True)
        if _SHORTENED_DIFF.search(text):
            for line in _DIFF_LINE.finditer(text):
                yield from self._piece_after(text, line.start("text"), may_be_prose=False)
                yield from self._piece_before(text, line.end("text"), may_be_prose=False)

    def _piece_before(self, text: str, cut: int, *, may_be_prose: bool) -> Iterator[_Span]:
        for length in range(_SHORTEST_SECRET, min(cut, _REACH_FROM_CUT) + 1):
            piece = text[cut - length : cut]
            if piece not in self._all_spellings:
                return
            begins_a_secret = _EDGE + piece in self._all_spellings
            if _is_telling_at_cut(piece, is_an_end=begins_a_secret, may_be_prose=may_be_prose):
                yield _Span(cut - length, cut)

    def _piece_after(self, text: str, cut: int, *, may_be_prose: bool) -> Iterator[_Span]:
        for length in range(_SHORTEST_SECRET, min(len(text) - cut, _REACH_FROM_CUT) + 1):
            piece = text[cut : cut + length]
            if piece not in self._all_spellings:
                return
            ends_a_secret = piece + _EDGE in self._all_spellings
            if _is_telling_at_cut(piece, is_an_end=ends_a_secret, may_be_prose=may_be_prose):
                yield _Span(cut, cut + length)


def _is_telling_at_cut(piece: str, *, is_an_end: bool, may_be_prose: bool) -> bool:
    """Whether a piece beside a cut gives a secret away. `is_an_end` says that it is the secret's first or last."""
    if not any(map(str.isalnum, piece)):
        return False
    if may_be_prose and _reads_like_words(piece):
        return len(piece) >= (_PIECE_AT_CUT if is_an_end else _SHORT_PIECE)
    return is_an_end or len(piece) >= _PIECE_AT_CUT


def any_of(texts: Iterable[str]) -> str:
    """Return a pattern that matches the longest of the texts."""
    longest_first = sorted(texts, key=len, reverse=True)
    return "|".join(map(re.escape, longest_first)) or NEVER


def _whole_spellings(secret: str) -> set[str]:
    forms = spellings.escaped(secret) | spellings.encoded(secret)
    forms.update(line.strip() for line in secret.splitlines())
    if len(secret) >= _LONG_PIECE or not _reads_like_words(secret):  # "my-model" must leave `test_my_model` alone
        forms |= spellings.slugs(secret)
    return {form for form in forms if len(form) >= _SHORTEST_SECRET}


def _private_parts(secret: str) -> list[str]:
    """Split a value at what it shares with much ordinary text: a URL's scheme, and paths that exist."""
    parts = _SCHEME_OR_PATH.sub(_without_common_start, secret).split(_EDGE)
    return [part for part in parts if len(part) >= _SHORTEST_SECRET]


def _without_common_start(match: re.Match[str]) -> str:
    if not match[0].startswith("/"):
        return _EDGE
    existing = ""
    for name in match[0].split("/")[1:]:
        if not os.path.lexists(f"{existing}/{name}"):
            break
        existing += f"/{name}"
    if not existing.strip("/"):
        return match[0]
    return _EDGE + match[0].removeprefix(existing)


def _pieces_of(secret: str) -> set[str]:
    """Return the shortest texts, without filler, that give the secret away."""
    pieces: set[str] = set()
    for spelling in _whole_spellings(secret):
        bare = _FILLER.sub("", spelling)
        if len(bare) >= _SHORT_PIECE:
            pieces.update(_windows(bare, min(len(bare), _LONG_PIECE)))
    bare = _FILLER.sub("", secret)
    pieces.update(_windows(bare.lower(), _LONG_PIECE))
    pieces.update(_windows(bare.upper(), _LONG_PIECE))
    pieces.update(_windows(bare, _SHORT_PIECE))
    pieces = set(filter(_is_telling, pieces))
    if _SHORT_PIECE < len(secret) <= _LONG_PIECE and secret.isalnum():  # all but one letter gives a word away too
        pieces.update(_windows(secret, len(secret) - 1))
    return pieces


def _is_telling(piece: str) -> bool:
    if len(set(piece)) < _FEWEST_DIFFERENT_CHARACTERS or _LIST_OF_NUMBERS.fullmatch(piece):
        return False
    return len(piece) >= _LONG_PIECE or not _reads_like_words(piece)


def _reads_like_words(text: str) -> bool:
    """Whether the text is like "password", "Llama-2", "NCCL_DEBUG" or "2.5.1", and not like "hf_xQ7pR"."""
    if _NOT_IN_WORDS.search(text):
        return False
    return text in (text.lower(), text.upper(), text.title(), text.capitalize())


def _windows(text: str, length: int) -> Iterator[str]:
    for start in range(len(text) - length + 1):
        yield text[start : start + length]


def _merged(spans: Iterable[_Span]) -> list[_Span]:
    """Join the spans that overlap. Of equal ones, the first gives the label."""
    merged: list[_Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if not merged or span.start >= merged[-1].end:
            merged.append(span)
        elif span.end > merged[-1].end:
            merged[-1] = _Span(merged[-1].start, span.end)
    return merged


def _with_filler(spans: Iterable[_Span], text: str) -> list[_Span]:
    """Turn places in the text without its filler into places in the text."""
    stretch_starts = [0]
    filler_before = [0]
    for filler in _FILLER.finditer(text):
        stretch_starts.append(filler.start() - filler_before[-1])
        filler_before.append(filler_before[-1] + len(filler[0]))

    def place_of(character: int) -> int:
        stretch = bisect.bisect_right(stretch_starts, character) - 1
        return character + filler_before[stretch]

    return [_Span(place_of(span.start), place_of(span.end - 1) + 1) for span in spans]
