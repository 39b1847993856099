"""Conditions: the one language of `exclude`, `--cells`, needs and known issues."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from repromatrix.errors import InputError, did_you_mean
from repromatrix.matrix import names
from repromatrix.matrix.conditions.compare import NULL, ORDERINGS, Comparison, gpu_matches, is_text
from repromatrix.matrix.values import CPU, check_text, normal_value, under_its_vendor
from repromatrix.util import versions

__all__ = ["Condition", "gpu_matches", "parse_condition"]

_COMPARISON = re.compile(r"([A-Za-z_][\w.-]*)?\s*([<>=!~]+)\s*(.*)")
_VERSIONED = ("cublas", "cublaslt", "cudart", "cudnn", "nccl", "rocblas", "hip", "libcuda", "driver_cuda")
_WORDS = {"zluda": ("true", "false"), "backend": ("local", "docker", "apptainer")}
_EXAMPLE = "torch>=2.4,gpus=1"


@dataclass(frozen=True)
class Term:
    """Holds when any of its alternatives does."""

    alternatives: tuple[Comparison, ...]

    def holds(self, fields: Mapping[str, str]) -> bool:
        return any(alternative.holds(fields) for alternative in self.alternatives)

    def __str__(self) -> str:
        first, *others = (choice for choice in self.alternatives if "|" not in choice.value_text)
        alike = first.op == "=" and all((other.axis, other.op) == (first.axis, "=") for other in others)
        return "|".join([str(first), *(other.value_text if alike else str(other) for other in others)])


@dataclass(frozen=True)
class Condition:
    """Holds when all of its terms do."""

    terms: tuple[Term, ...] = ()

    def holds(self, fields: Mapping[str, str]) -> bool:
        return all(term.holds(fields) for term in self.terms)

    def unmet(self, fields: Mapping[str, str]) -> list[str]:
        return [str(term) for term in self.terms if not term.holds(fields)]

    @property
    def axes(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(choice.axis for term in self.terms for choice in term.alternatives))

    def __str__(self) -> str:
        return ", ".join(map(str, self.terms))


def parse_condition(text_or_map: object, *, any_field: bool = False) -> Condition:
    """Reads `torch>=2.4,gpus=1` or the same as a map. `any_field` allows what is only observed, such as rocblas."""
    if isinstance(text_or_map, Mapping):
        terms = [term for key, value in text_or_map.items() for term in _map_terms(str(key), value, any_field)]
    elif isinstance(text_or_map, str):
        terms = list(_text_terms(text_or_map, any_field))
    else:
        raise InputError(f"A condition is text, such as '{_EXAMPLE}', or a map of axes to values.")
    if not terms:
        raise InputError(f"The condition is empty. Write one such as '{_EXAMPLE}'.")
    return Condition(tuple(terms))


def _text_terms(text: str, any_field: bool) -> Iterator[Term]:
    text = " ".join(text.splitlines())
    check_text(text)
    if re.search(r"(?i)(&&|;|\s(and|or)\s)\s*[a-z][\w.-]*\s*[<>=!]", text):
        raise InputError(f"{text!r} is not a condition. Join terms with commas, and alternatives with '|'.")
    axis = None
    for written in filter(str.strip, text.split(",")):
        choices: list[Comparison] = []
        op = ""
        for piece in map(str.strip, written.split("|")):
            found = _COMPARISON.fullmatch(piece)
            if found and (found[1] or axis):  # with no name, the last axis goes on: torch>=2.4,<2.6
                axis = names.axis_name(found[1], any_field=any_field) if found[1] else axis
                op, piece = found[2], found[3]
            if axis and op:
                choices.append(_comparison(axis, op, _unquoted(piece, written)))
            else:
                choices.append(_presence(piece, axis, any_field))
        yield from _terms(choices)


def _unquoted(value: str, term: str) -> str | None:
    if not value:
        raise InputError(f"{term.strip()!r} lacks a value. For an axis that is not set, write {NULL}.")
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        return value[1:-1]
    return None if value.lower() == NULL else value


def _presence(word: str, last_axis: str | None, any_field: bool) -> Comparison:
    if last_axis and versions.parts(word):
        raise InputError(f"{word!r} has no axis. A comma means 'and'; for either of two values write '|'.")
    if not re.fullmatch(r"[A-Za-z_][\w.-]*", word):
        raise InputError(f"{word!r} is not a condition. Write AXIS OP VALUE, such as '{_EXAMPLE}'.")
    return Comparison(CPU if word.lower() == CPU else names.axis_name(word, any_field=any_field))


def _map_terms(key: str, value: object, any_field: bool) -> Iterator[Term]:
    if isinstance(value, Mapping) and names.family(key):
        for member, inner in value.items():
            yield from _map_terms(f"{key}.{member}", inner, any_field)
        return
    axis = names.axis_name(key, any_field=any_field)
    if isinstance(value, list | tuple) and value:
        options = [list(_value_terms(axis, item)) for item in value]
        if any(len(terms) > 1 for terms in options):
            raise InputError(f"Each item in the list for {axis} is one alternative, so it cannot hold a comma.")
        yield from _terms([choice for terms in options for choice in terms[0].alternatives])
    else:
        yield from _value_terms(axis, value)


def _value_terms(axis: str, value: object) -> Iterator[Term]:
    if value is None:
        yield Term((Comparison(axis, "="),))
        return
    if not isinstance(value, str | int | float):
        raise InputError(f"In a condition, {axis} takes a value, or a list of alternatives.")
    text = str(value).lower() if isinstance(value, bool) else str(value)
    for written in [text] if is_text(axis) else text.split(","):
        choices = []
        op = "="
        for piece in written.split("|"):
            found = re.fullmatch(r"\s*([<>=!][<>=]*|~=)\s*(.+)", piece)
            op, piece = found.groups() if found else (op, piece)
            choices.append(_comparison(axis, op, None if found and piece == NULL else piece))
        if "|" in written and (is_text(axis) or axis == "driver") and all(choice.op == "=" for choice in choices):
            choices.append(_comparison(axis, "=", written))  # the axis may hold this very text
        if "," in text and op == "=" and not is_text(axis):
            raise InputError(f"In {axis} {text!r} the comma means 'and'. For either of two values write '|'.")
        yield from _terms(choices)


def _terms(choices: list[Comparison]) -> Iterator[Term]:
    if all((choice.axis, choice.op) == (choices[0].axis, "!=") for choice in choices):
        yield from (Term((choice,)) for choice in choices)  # torch!=2.3|2.4 is neither of them
    else:
        yield Term(tuple(choices))


def _comparison(axis: str, op: str, text: str | None) -> Comparison:
    op = "=" if op == "==" else op
    if op not in ("=", "!=", *ORDERINGS):
        guess = {"=>": ">=", "=<": "<=", "<>": "!=", "=!": "!="}.get(op)
        advice = f"Did you mean '{guess}'?" if guess else "Use = != < <= > or >=."
        raise InputError(f"'{op}' is not an operator. {advice}")
    value = None if text is None else _value(axis, text)
    if value:
        axis, value = under_its_vendor(axis, value)
    if op in ORDERINGS and not _has_order(axis, value or ""):
        raise InputError(f"{axis} cannot be {op} {text or NULL!r}, which is not a version. Use = or !=.")
    return Comparison(axis, op, value)


def _has_order(axis: str, value: str) -> bool:
    if axis in ("gpu", "arch"):
        return bool(re.fullmatch(r"sm_[0-9]{1,4}", value))
    return ".." not in value and (bool(versions.parts(value)) or value in versions.MOVING)


def _value(axis: str, text: str) -> str | None:
    if is_text(axis):
        return normal_value(axis, text)
    text = text.strip()
    check_text(text)
    if re.fullmatch(r"[0-9]+(\.[0-9]+)*\.\.[0-9]+(\.[0-9]+)*", text):
        first, last = text.split("..")
        return f"{_value(axis, first)}..{_value(axis, last)}"
    if axis in ("torch", "python") and re.fullmatch(r"[0-9]+", text) and (axis == "torch" or len(text) == 1):
        return text  # too coarse for a cell, but torch<2 is a fair question
    if axis in names.AXES or axis.startswith("packages."):
        return normal_value(axis, text)
    if axis == "arch":
        return normal_value("gpu", text)
    if axis in _VERSIONED and not re.fullmatch(r"[0-9]+(\.[0-9]+)*", text):
        raise InputError(f"{text!r} is not a version of {axis}. Write its numbers, such as {axis}<4.1.")
    if axis in _WORDS and text.lower() not in _WORDS[axis]:
        advice = did_you_mean(text.lower(), _WORDS[axis]) or f" Write {' or '.join(_WORDS[axis])}."
        raise InputError(f"{text!r} is not a value for {axis}.{advice}")
    return text.lower() or None
