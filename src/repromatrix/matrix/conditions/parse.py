"""Reads a condition, written as text (`torch>=2.4,gpus=1`) or as a map (`{torch: ">=2.4", gpus: 1}`).

A comma joins terms, which must all hold. A `|` joins the alternatives of one term.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from repromatrix.errors import InputError
from repromatrix.matrix import names
from repromatrix.matrix.axes import field_for
from repromatrix.matrix.axes.field import RANGE, Field, Fields
from repromatrix.matrix.axes.runtimes import under_its_toolkit
from repromatrix.matrix.axes.spelling import CPU, check_text, is_plain_version
from repromatrix.matrix.conditions.compare import NULL, Comparison
from repromatrix.matrix.conditions.operators import ORDERINGS, Operator
from repromatrix.util import versions

_EXAMPLE = "torch>=2.4,gpus=1"
_QUOTES = ("'", '"')
_MISSPELT_OPERATORS = {"=>": ">=", "=<": "<=", "<>": "!=", "=!": "!="}

_NAME = re.compile(r"[A-Za-z_][\w.-]*")
_COMPARISON = re.compile(rf"(?P<name>{_NAME.pattern})?\s*(?P<op>[<>=!~]+)\s*(?P<value>.*)")  # torch>=2.4, or <2.6
_WITH_OPERATOR = re.compile(r"\s*(?P<op>[<>=!][<>=]*|~=)\s*(?P<value>.+)")  # a map's value, such as ">=2.4"
_FOREIGN_JOINER = re.compile(r"(&&|;|\s(and|or)\s)\s*[a-z][\w.-]*\s*[<>=!]", re.IGNORECASE)  # "... and gpus="


@dataclass(frozen=True)
class Term:
    """Holds when any of its alternatives does."""

    alternatives: tuple[Comparison, ...]

    def holds(self, fields: Fields) -> bool:
        return any(alternative.holds(fields) for alternative in self.alternatives)

    def __str__(self) -> str:
        # An alternative that holds "|" was added by `_alternatives_in_value`, and only repeats the rest.
        written = [choice for choice in self.alternatives if "|" not in choice.value_text]
        if _all_have(Operator.EQUAL, written):
            first, *rest = written
            return "|".join([str(first), *(choice.value_text for choice in rest)])
        return "|".join(map(str, written))


@dataclass(frozen=True)
class Condition:
    """Holds when all of its terms do."""

    terms: tuple[Term, ...] = ()

    def holds(self, fields: Fields) -> bool:
        return all(term.holds(fields) for term in self.terms)

    def unmet(self, fields: Fields) -> list[str]:
        return [str(term) for term in self.terms if not term.holds(fields)]

    @property
    def axes(self) -> tuple[str, ...]:
        """The fields that it asks about, each once."""
        axes = []
        for term in self.terms:
            axes += [choice.axis for choice in term.alternatives]
        return tuple(dict.fromkeys(axes))

    def __str__(self) -> str:
        return ", ".join(map(str, self.terms))


def parse_condition(text_or_map: object, *, any_field: bool = False) -> Condition:
    """Read `torch>=2.4,gpus=1`, or the same as a map. `any_field` allows what is only observed, such as rocblas."""
    if isinstance(text_or_map, Mapping):
        terms = []
        for key, value in text_or_map.items():
            terms += _terms_in_entry(str(key), value, any_field)
    elif isinstance(text_or_map, str):
        terms = _terms_in_text(text_or_map, any_field)
    else:
        raise InputError(f"A condition is text, such as '{_EXAMPLE}', or a map of axes to values.")
    if not terms:
        raise InputError(f"The condition is empty. Write one such as '{_EXAMPLE}'.")
    return Condition(tuple(terms))


def _terms_in_text(text: str, any_field: bool) -> list[Term]:
    text = " ".join(text.splitlines())
    check_text(text)
    if _FOREIGN_JOINER.search(text):
        raise InputError(f"{text!r} is not a condition. Join terms with commas, and alternatives with '|'.")
    reader = _TextReader(any_field)
    terms = []
    for term in text.split(","):
        if term.strip():
            terms += _terms_of(reader.alternatives_in(term))
    return terms


class _TextReader:
    """Reads one term after another. A comparison with no name continues the last axis: `torch>=2.4,<2.6`."""

    def __init__(self, any_field: bool) -> None:
        self._any_field = any_field
        self._axis = ""

    def alternatives_in(self, term: str) -> list[Comparison]:
        choices = []
        op = ""  # a bare value continues the last operator of its term: torch=2.3|2.4
        for piece in term.split("|"):
            text = piece.strip()
            written = _COMPARISON.fullmatch(text)
            if written and written["name"]:
                self._axis = names.axis_name(written["name"], any_field=self._any_field)
            if written and self._axis:
                op = written["op"]
                text = written["value"]
            if op:
                choices.append(_comparison(self._axis, op, _unquoted(text, term)))
            else:
                choices.append(self._presence(text))
        return choices

    def _presence(self, word: str) -> Comparison:
        if self._axis and versions.parts(word):
            raise InputError(f"{word!r} has no axis. A comma means 'and'; for either of two values write '|'.")
        if not _NAME.fullmatch(word):
            raise InputError(f"{word!r} is not a condition. Write AXIS OP VALUE, such as '{_EXAMPLE}'.")
        if word.lower() == CPU:
            return Comparison(CPU)
        return Comparison(names.axis_name(word, any_field=self._any_field))


def _unquoted(value: str, term: str) -> str | None:
    """Return the value without its quotes, or None for a bare null."""
    if not value:
        raise InputError(f"{term.strip()!r} lacks a value. For an axis that is not set, write {NULL}.")
    if len(value) > 1 and value.startswith(_QUOTES) and value[0] == value[-1]:
        return value[1:-1]
    if value.lower() == NULL:
        return None
    return value


def _terms_in_entry(key: str, value: object, any_field: bool) -> list[Term]:
    if isinstance(value, Mapping) and names.family(key):
        terms = []
        for member, member_value in value.items():
            terms += _terms_in_entry(f"{key}.{member}", member_value, any_field)
        return terms
    field = field_for(names.axis_name(key, any_field=any_field))
    if isinstance(value, list | tuple) and value:
        return _terms_in_list(field, value)
    return _terms_in_value(field, value)


def _terms_in_list(field: Field, items: Sequence[object]) -> list[Term]:
    terms_by_item = [_terms_in_value(field, item) for item in items]
    choices: list[Comparison] = []
    for term, *further_terms in terms_by_item:
        if further_terms:
            raise InputError(f"Each item in the list for {field.name} is one alternative, so it cannot hold a comma.")
        choices += term.alternatives
    return _terms_of(choices)


def _terms_in_value(field: Field, value: object) -> list[Term]:
    if value is None:
        return _terms_of([Comparison(field.name, Operator.EQUAL, None)])
    if not isinstance(value, str | int | float):
        raise InputError(f"In a condition, {field.name} takes a value, or a list of alternatives.")
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if field.is_text or "," not in text:
        return _terms_of(_alternatives_in_value(field, text))
    terms = []
    for term in text.split(","):
        choices = _alternatives_in_value(field, term)
        if _last_operator(term) == "=":  # "==" is allowed, as in pip's "==2.5,!=2.5.0"
            raise InputError(f"In {field.name} {text!r} the comma means 'and'. For either of two values write '|'.")
        terms += _terms_of(choices)
    return terms


def _alternatives_in_value(field: Field, term: str) -> list[Comparison]:
    choices = []
    op = "="  # a bare value continues the last operator
    for piece in term.split("|"):
        value: str | None = piece
        if written := _WITH_OPERATOR.fullmatch(piece):
            op = written["op"]
            value = None if written["value"] == NULL else written["value"]
        choices.append(_comparison(field.name, op, value))

    may_hold_this_text = "|" in term and (field.is_text or field.is_demand)
    if may_hold_this_text and all(choice.op is Operator.EQUAL for choice in choices):
        choices.append(_comparison(field.name, "=", term))
    return choices


def _last_operator(term: str) -> str:
    """Return the operator, as it was written, that applies to the last alternative of a map's value."""
    for piece in reversed(term.split("|")):
        if written := _WITH_OPERATOR.fullmatch(piece):
            return written["op"]
    return "="


def _terms_of(choices: list[Comparison]) -> list[Term]:
    if _all_have(Operator.NOT_EQUAL, choices):  # torch!=2.3|2.4 is neither of them
        return [Term((choice,)) for choice in choices]
    return [Term(tuple(choices))]


def _all_have(op: Operator, choices: list[Comparison]) -> bool:
    """Whether they all have this operator, and the same axis."""
    axis = choices[0].axis
    return all(choice.op is op and choice.axis == axis for choice in choices)


def _comparison(axis: str, written_op: str, text: str | None) -> Comparison:
    op = _operator(written_op)
    value = None if text is None else _value(field_for(axis), text)
    if value:
        axis, value = under_its_toolkit(axis, value)
    if op in ORDERINGS and not field_for(axis).can_compare(value or ""):
        raise InputError(f"{axis} cannot be {op} {text or NULL!r}, which is not a version. Use = or !=.")
    return Comparison(axis, op, value)


def _operator(written: str) -> Operator:
    if written == "==":
        return Operator.EQUAL
    try:
        return Operator(written)
    except ValueError:
        guess = _MISSPELT_OPERATORS.get(written)
        advice = f"Did you mean '{guess}'?" if guess else "Use = != < <= > or >=."
        raise InputError(f"'{written}' is not an operator. {advice}") from None


def _value(field: Field, text: str) -> str | None:
    if field.is_text:
        return field.read_in_condition(text)
    text = text.strip()
    check_text(text)
    first, _, last = text.partition(RANGE)
    if is_plain_version(first) and is_plain_version(last):
        return f"{field.read_in_condition(first)}{RANGE}{field.read_in_condition(last)}"
    return field.read_in_condition(text)
