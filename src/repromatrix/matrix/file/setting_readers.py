"""How each setting is written.

`READERS` has a function for each field of `Settings`, and `BLOCK_READERS` for each of `BlockSettings`.
"""

from __future__ import annotations

import itertools
import re
import shlex
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from repromatrix.backends import backend_choices
from repromatrix.errors import InputError, did_you_mean
from repromatrix.incell.observed import LINUX
from repromatrix.matrix.file import yaml_file
from repromatrix.matrix.file.given import Given
from repromatrix.matrix.file.nodes import Node
from repromatrix.matrix.settings import Isolation, Mount, Pull, Runner
from repromatrix.matrix.values import normal_value
from repromatrix.matrix.variables import check_variables, expand_variables, variable_name
from repromatrix.util.system.layout import ESCAPE_IN_ARGUMENTS

MAX_TIMEOUT = 30 * 24 * 3600

_MEBIBYTE = 2**20
_YES = ("true", "yes", "on", "1")
_NO = ("false", "no", "off", "0")
_NONE = "none"
_SECONDS_IN = {
    **dict.fromkeys(("", "s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
}
_BYTES_IN = {
    **dict.fromkeys(("", "b"), 1),
    **dict.fromkeys(("k", "ki", "kb", "kib"), 2**10),
    **dict.fromkeys(("m", "mi", "mb", "mib"), 2**20),
    **dict.fromkeys(("g", "gi", "gb", "gib"), 2**30),
    **dict.fromkeys(("t", "ti", "tb", "tib"), 2**40),
}
_RUNNER_KEYS = ("name", "labels", "partition", "constraint", "driver", "gpu", "gpus", "os")

_AMOUNT = re.compile(r"(?P<number>[0-9]{1,18}(\.[0-9]+)?|\.[0-9]+)\s*(?P<unit>[a-z]*)")  # "90", "1.5m", ".5 gib"
_POSITIVE_COUNT = re.compile(r"0*[1-9][0-9]{0,8}")
_MOUNT = re.compile(r"(?P<host>[^:]+):(?P<inside>[^:]+)(:(?P<mode>ro|rw))?", re.IGNORECASE)
_INDEX_URL = re.compile(r"(https?://[^/\s]|file://)\S*", re.IGNORECASE)
_BUILD_AT_END = re.compile(r"[^/]/(?P<build>cpu|cu[0-9]{2,3}|rocm[0-9.]+)$")  # https://host/whl/cu124


def _choice(given: Given, choices: Sequence[str]) -> str:
    text = given.text()
    choice = text.lower()
    if choice in choices:
        return choice
    if choice == "podman":
        advice = " For Podman, write docker and point DOCKER_HOST at its socket."
    else:
        advice = did_you_mean(choice, choices)
    raise InputError(f"{given.name} is one of {', '.join(choices)}, not {text!r}.{advice}")


def _backend(given: Given) -> str:
    return _choice(given, backend_choices())


def _isolation(given: Given) -> Isolation:
    return Isolation(_choice(given, list(Isolation)))


def _pull(given: Given) -> Pull:
    return Pull(_choice(given, list(Pull)))


def _switch(given: Given) -> bool:
    text = given.text()
    if text.lower() in _YES:
        return True
    if text.lower() in _NO:
        return False
    raise InputError(f"{given.name} is true or false, not {text!r}.")


def _timeout(given: Given) -> float:
    return seconds_in(given.text(), "timeout")


def seconds_in(text: str, name: str) -> float:
    amount = _AMOUNT.fullmatch(text.lower())
    seconds = 0.0
    if amount and amount["unit"] in _SECONDS_IN:
        seconds = float(amount["number"]) * _SECONDS_IN[amount["unit"]]
    if not 0 < seconds <= MAX_TIMEOUT:
        raise InputError(f"{name} is a time above 0 and up to 30 days, such as 120, 90s or 5m, not {text!r}.")
    return int(seconds) if seconds.is_integer() else seconds


def _size(given: Given) -> int:
    text = given.text()
    amount = _AMOUNT.fullmatch(text.lower())
    if not amount or amount["unit"] not in _BYTES_IN:
        raise InputError(f"{given.name} is a size, such as 512M or 8G, not {text!r}.")
    size = int(float(amount["number"]) * _BYTES_IN[amount["unit"]])
    if not amount["unit"] and 0 < size < _MEBIBYTE:
        raise InputError(f"{given.name} {text} has no unit, so it would be bytes. Did you mean '{text}G' or '{text}M'?")
    return size


def _memory(given: Given) -> int | None:
    if given.node.value is None or given.text().lower() == _NONE:
        return None
    size = _size(given)
    if size < _MEBIBYTE:
        raise InputError(f"No repro can run in {given.text()} of memory. Write more, or none for the default.")
    return size


def _history(given: Given) -> int:
    text = given.text()
    if not _POSITIVE_COUNT.fullmatch(text):
        raise InputError(f"history is how many runs are kept, 1 or more, not {text!r}.")
    return int(text)


def _cache(given: Given) -> Path:
    return given.path(given.text())


def _repros(given: Given) -> tuple[str, ...]:
    repros = given.each(str)
    if not repros:
        raise InputError("repros is empty. List files or folders, or delete it to use the folder 'repro'.")
    return repros


def _tests(given: Given) -> tuple[str, ...]:
    tests = given.each(str)
    if not tests:
        raise InputError("tests is empty. List the folders or files that you would give pytest, or delete it.")
    return tests


def _install(given: Given) -> tuple[str, ...]:
    return given.each(_requirement)


def _requirement(text: str) -> str:
    if text.startswith(("<", ">", "=", "!", "~=")):
        raise InputError(f"{text!r} names no package. Inside [ ], put a requirement that holds a comma in quotes.")
    return text


def _artifacts(given: Given) -> tuple[str, ...]:
    return given.each(_glob_in_project)


def _glob_in_project(text: str) -> str:
    glob = Path(text)
    if glob.is_absolute() or text.startswith("~") or ".." in glob.parts or not glob.parts:
        raise InputError(f"The artifact {text!r} is not below the matrix file's folder. Write, say, coverage.xml.")
    if any("**" in part and part != "**" for part in glob.parts):
        raise InputError(f"In the artifact {text!r}, ** must stand between slashes, as in **/*.xml.")
    return glob.as_posix()


def _passenv(given: Given) -> tuple[str, ...]:
    names = itertools.chain.from_iterable(given.each(_variable_names))
    return tuple(dict.fromkeys(names))


def _variable_names(text: str) -> list[str]:
    name, equals, _ = text.partition("=")
    if equals:  # the value may be a secret, so it is not repeated
        raise InputError(f"passenv takes names alone. To set {name}, use the 'env' axis.")
    return [variable_name(name) for name in text.replace(",", " ").split()]


def _mounts(given: Given) -> tuple[Mount, ...]:
    return given.each(partial(_mount, given))


def _mount(given: Given, text: str) -> Mount:
    check_variables(text)
    parts = _MOUNT.fullmatch(text)
    if not parts:
        raise InputError(f"The mount {text!r} is not HOST:INSIDE or HOST:INSIDE:rw, such as ./data:/data.")
    inside = given.expand(parts["inside"]).rstrip("/")
    if not inside.startswith("/"):
        raise InputError(f"In the mount {text!r}, the path inside must be absolute and below /, such as /data.")
    mode = parts["mode"] or "ro"
    return Mount(given.path(parts["host"]), inside, writable=mode.lower() == "rw")


def _pytest_args(given: Given) -> tuple[str, ...]:
    if isinstance(given.node.value, list) or given.node.value is None:
        return given.each(str)
    if given.in_flag:  # as on pytest's own command line, where --dtype=a,b is one word
        return tuple(_shell_words(given.text())) if given.node.value else ()
    groups = given.each(partial(_pytest_words, given))
    return tuple(itertools.chain.from_iterable(groups))


def _pytest_words(given: Given, text: str) -> list[str]:
    if not given.in_file and not text.startswith("-"):
        return [text]  # an option's value, as in "-k,a or b"
    return _shell_words(text)


def _shell_words(text: str) -> list[str]:
    try:
        words = shlex.shlex(text, posix=True)
        words.whitespace_split = True
        words.commenters = ""
        words.escape = ESCAPE_IN_ARGUMENTS
        return list(words)
    except ValueError as error:
        raise InputError(f"pytest-args cannot be split into words: {str(error).lower()}.") from None


def _torch_index(given: Given) -> str | None:
    """No message repeats the URL, which may hold credentials."""
    text = given.text()
    if text.lower() == _NONE:
        return None
    url = expand_variables(text, given.environ).rstrip("/")
    if not _INDEX_URL.fullmatch(url):
        raise InputError("torch-index is a URL that starts with https://, http:// or file://, or the word none.")
    ending = _BUILD_AT_END.search(url)
    if ending:
        raise InputError(f"torch-index is the URL above the builds. Drop '/{ending['build']}' from its end.")
    return url


def _runners(given: Given) -> tuple[Runner, ...]:
    listing = given.node if given.in_file else yaml_file.parse(given.text())
    runners: dict[str, Runner] = {}
    for node in listing.items():
        runner = _runner(node)
        if runner.name in runners:
            raise node.error(f"Two runners are called {runner.name!r}. Give each a name of its own.")
        runners[runner.name] = runner
    return tuple(runners.values())


def _runner(node: Node) -> Runner:
    keys = node.record("A runner", _RUNNER_KEYS)
    if "name" not in keys:
        raise node.error("This runner has no 'name'. Give it one.")
    labels = _labels(keys.pop("labels", Node(None)))
    values = {key: _runner_value(key, value) for key, value in keys.items()}
    if any(sign in values.get("driver", "") for sign in "<>!|"):
        raise keys["driver"].error("A runner's driver is the version that it has, such as 535.104.05, not a range.")
    implied_gpus = 1 if "gpu" in values or "driver" in values else 0
    return Runner(
        name=values["name"],
        labels=labels,
        partition=values.get("partition"),
        constraint=values.get("constraint"),
        driver=values.get("driver"),
        gpu=values.get("gpu"),
        gpus=int(values.get("gpus", implied_gpus)),
        os=values.get("os", LINUX),
    )


def _runner_value(key: str, node: Node) -> str:
    with node:
        text = node.required_text(f"A runner's {key}")
        return normal_value(key, text) or text


def _labels(node: Node) -> tuple[str, ...]:
    labels: list[str] = []
    for item in node.items():
        labels += item.required_text("A label").split(",")
    return tuple(label.strip() for label in labels if label.strip())


READERS: dict[str, Callable[[Given], object]] = {
    "title": Given.text,
    "repros": _repros,
    "tests": _tests,
    "install": _install,
    "backend": _backend,
    "isolation": _isolation,
    "passenv": _passenv,
    "mounts": _mounts,
    "network": _switch,
    "timeout": _timeout,
    "memory": _memory,
    "pytest-args": _pytest_args,
    "artifacts": _artifacts,
    "torch-index": _torch_index,
    "pull": _pull,
    "cache": _cache,
    "cache-limit": _size,
    "history": _history,
    "runners": _runners,
    "simulated": _switch,
    "wheels-only": _switch,
}
BLOCK_READERS: dict[str, Callable[[Given], object]] = {
    "install": _install,
    "pytest-args": _pytest_args,
    "allow-failure": _switch,
}
