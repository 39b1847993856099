"""Reads each setting from a flag, the environment or the file, in that order of precedence."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from repromatrix.backends import backend_choices
from repromatrix.errors import CellUnavailable, InputError, did_you_mean
from repromatrix.matrix import names
from repromatrix.matrix.file import yaml_file
from repromatrix.matrix.file.nodes import Node
from repromatrix.matrix.settings import SETTING_NAMES, Isolation, Mount, Runner, Settings
from repromatrix.matrix.values import check_text, normal_value
from repromatrix.matrix.variables import check_variables, expand_variables

MAX_TIMEOUT = 30 * 86400

_SECONDS = {"s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60, "h": 3600, "hr": 3600, "hour": 3600}
_SWITCH = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)
_AMOUNT = r"([0-9]{1,18}(?:\.[0-9]+)?|\.[0-9]+)\s*"
_COMMA = r",(?![^\[]*\])(?!\s*[<>=!~])"  # not one inside a requirement: a[b,c]>=1,<2


@dataclass(frozen=True)
class _Given:
    """One setting as it was given."""

    name: str
    node: Node
    folder: Path  # where a relative path starts
    environ: Mapping[str, str]
    in_file: bool

    def text(self) -> str:
        text = self.node.required_text(self.name)
        check_text(text)
        return text

    def each(self, read: Callable[[str], Any] = str) -> tuple[Any, ...]:
        items = self.node.items() if self.in_file else [Node(t) for t in re.split(_COMMA, self.text()) if t.strip()]
        values = []
        for item in items:
            with item:
                text = item.required_text(f"An item of {self.name}")
                check_text(text)
                values.append(read(text))
        return tuple(values)

    def expand(self, text: str) -> str:
        check_variables(text)
        return expand_variables(text, self.environ)

    def path(self, text: str) -> Path:
        text = self.expand(text)
        if re.match(r"~(/|$)", text) and self.environ.get("HOME"):
            text = self.environ["HOME"] + text[1:]
        try:
            return Path(os.path.normpath(self.folder / Path(text).expanduser()))
        except RuntimeError:
            raise InputError(f"The home folder in {text!r} is unknown. Write the path in full.") from None


def from_file(
    nodes: Mapping[str, Node], root: Path, environ: Mapping[str, str], winning: Mapping[str, Any]
) -> Settings:
    """The file's settings, with what `overrides` gave winning over them."""
    values = {}
    for name, node in nodes.items():
        given = _Given(name, node, root, environ, in_file=True)
        if name in winning:  # a mistake is still reported, but a variable that only it needs may be unset
            with node, suppress(CellUnavailable):
                _READERS[name](given)
        else:
            values[name] = _read(given)
    return Settings(**{name.replace("-", "_"): value for name, value in {**values, **winning}.items()})


def overrides(flags: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, Any]:
    """The settings that flags and REPROMATRIX_ variables give. An empty variable gives none."""
    variables = {name: f"REPROMATRIX_{name.upper().replace('-', '_')}" for name in SETTING_NAMES}
    texts = {name: (source, environ[source]) for name, source in variables.items() if environ.get(source, "").strip()}
    texts |= {name.replace("_", "-"): (f"--{name.replace('_', '-')}", text) for name, text in flags.items()}
    values = {}
    for name, (source, text) in texts.items():
        try:
            values[name] = _read(_Given(name, Node(text), Path.cwd(), environ, in_file=False))
        except InputError as error:
            raise InputError(error.cause, file=source) from None
    return values


def _read(given: _Given) -> Any:
    with given.node:
        try:
            return _READERS[given.name](given)
        except CellUnavailable as unset:
            raise InputError(f"{given.name} {unset}. Set it, or write the value in full.") from None


def _choice(given: _Given, *choices: str) -> str:
    text = given.text().lower()
    if text not in choices:
        advice = " For Podman, write docker and point DOCKER_HOST at its socket." if text == "podman" else ""
        advice = advice or did_you_mean(text, choices)
        raise InputError(f"{given.name} is one of {', '.join(choices)}, not {given.text()!r}.{advice}")
    return text


def _switch(given: _Given) -> bool:
    if given.text().lower() not in _SWITCH:
        raise InputError(f"{given.name} is true or false, not {given.text()!r}.")
    return _SWITCH[given.text().lower()]


def _timeout(given: _Given) -> float:
    found = re.fullmatch(rf"{_AMOUNT}(?:(s|m|h)|(sec|second|min|minute|hr|hour)s?)?", given.text().lower())
    seconds = float(found[1]) * _SECONDS[found[2] or found[3] or "s"] if found else 0
    if not 0 < seconds <= MAX_TIMEOUT:
        raise InputError(f"timeout is a time above 0 and up to 30 days, such as 120, 90s or 5m, not {given.text()!r}.")
    return int(seconds) if seconds == int(seconds) else seconds


def _size(given: _Given) -> int:
    text = given.text()
    found = re.fullmatch(rf"{_AMOUNT}(?:([kmgt])i?)?(b?)", text.lower())
    if not found:
        raise InputError(f"{given.name} is a size, such as 512M or 8G, not {text!r}.")
    size = int(float(found[1]) * 1024 ** " kmgt".index(found[2] or " "))
    if 0 < size < 2**20 and not found[2] and not found[3]:
        raise InputError(f"{given.name} {text} has no unit, so it would be bytes. Did you mean '{text}G' or '{text}M'?")
    return size


def _memory(given: _Given) -> int | None:
    if given.node.value is None or given.text().lower() == "none":
        return None
    if _size(given) < 2**20:
        raise InputError(f"No repro can run in {given.text()} of memory. Write more, or none for the default.")
    return _size(given)


def _history(given: _Given) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,8}", given.text()):
        raise InputError(f"history is how many runs are kept, 1 or more, not {given.text()!r}.")
    return int(given.text())


def _repros(given: _Given) -> tuple[str, ...]:
    if not given.each():
        raise InputError("repros is empty. List files or folders, or delete it to use the folder 'repro'.")
    return given.each()


def _requirement(text: str) -> str:
    if text[0] in "<>=!" or text.startswith("~="):
        raise InputError(f"{text!r} names no package. Inside [ ], put a requirement that holds a comma in quotes.")
    return text


def _passenv(given: _Given) -> tuple[str, ...]:
    def variables(text: str) -> list[str]:
        if "=" in text:  # the value may be a secret, so it is not repeated
            raise InputError(f"passenv takes names alone. To set {text.partition('=')[0]}, use the 'env' axis.")
        return [names.variable_name(name) for name in text.replace(",", " ").split()]

    return tuple(dict.fromkeys(name for group in given.each(variables) for name in group))


def _mounts(given: _Given) -> tuple[Mount, ...]:
    def mount(text: str) -> Mount:
        check_variables(text)
        found = re.fullmatch(r"([^:]+):([^:]+)(?::(ro|rw))?", text, re.IGNORECASE)
        if not found:
            raise InputError(f"The mount {text!r} is not HOST:INSIDE or HOST:INSIDE:rw, such as ./data:/data.")
        inside = given.expand(found[2])
        if not inside.startswith("/") or not inside.strip("/"):
            raise InputError(f"In the mount {text!r}, the path inside must be absolute and below /, such as /data.")
        return Mount(given.path(found[1]), inside.rstrip("/"), (found[3] or "").lower() == "rw")

    return given.each(mount)


def _pytest_args(given: _Given) -> tuple[str, ...]:
    if isinstance(given.node.value, list) or given.node.value is None:
        return given.each()
    try:
        groups = given.each(lambda text: shlex.split(text) if given.in_file or text.startswith("-") else [text])
    except ValueError as error:
        raise InputError(f"pytest-args cannot be split into words: {str(error).lower()}.") from None
    return tuple(word for group in groups for word in group)


def _torch_index(given: _Given) -> str | None:
    """No message repeats the URL, which may hold credentials."""
    if given.text().lower() == "none":
        return None
    url = expand_variables(given.text(), given.environ).rstrip("/")
    if not re.fullmatch(r"(?i)(https?://[^/\s]|file://)\S*", url):
        raise InputError("torch-index is a URL that starts with https://, http:// or file://, or the word none.")
    if build := re.search(r"[^/]/(cpu|cu[0-9]{2,3}|rocm[0-9.]+)$", url):
        raise InputError(f"torch-index is the URL above the builds. Drop '/{build[1]}' from its end.")
    return url


def _runners(given: _Given) -> tuple[Runner, ...]:
    runners: dict[str, Runner] = {}
    for node in (given.node if given.in_file else yaml_file.parse(given.text())).items():
        runner = _runner(node)
        if runners.setdefault(runner.name, runner) is not runner:
            raise node.error(f"Two runners are called {runner.name!r}. Give each a name of its own.")
    return tuple(runners.values())


def _runner(node: Node) -> Runner:
    keys = node.record("A runner", ("name", "labels", "partition", "constraint", "driver", "gpu", "gpus"))
    if "name" not in keys:
        raise node.error("This runner has no 'name'. Give it one.")
    labels = [item.required_text("A label") for item in keys.pop("labels", Node(None)).items()]
    texts: dict[str, Any] = {}
    for key, value in keys.items():
        with value:
            texts[key] = normal_value(key, value.required_text(f"A runner's {key}"))
    if re.search(r"[<>!|]", texts.get("driver", "")):
        raise keys["driver"].error("A runner's driver is the version that it has, such as 535.104.05, not a range.")
    texts["gpus"] = int(texts.get("gpus", "gpu" in texts or "driver" in texts))
    return Runner(labels=tuple(part.strip() for label in labels for part in label.split(",") if part.strip()), **texts)


_READERS: dict[str, Callable[[_Given], Any]] = {
    "repros": _repros,
    "install": lambda given: given.each(_requirement),
    "backend": lambda given: _choice(given, *backend_choices()),
    "isolation": lambda given: Isolation(_choice(given, *map(str, Isolation))),
    "passenv": _passenv,
    "mounts": _mounts,
    "network": _switch,
    "timeout": _timeout,
    "memory": _memory,
    "pytest-args": _pytest_args,
    "torch-index": _torch_index,
    "pull": lambda given: _choice(given, "missing", "never"),
    "cache": lambda given: given.path(given.text()),
    "cache-limit": _size,
    "history": _history,
    "runners": _runners,
    "simulated": _switch,
}
