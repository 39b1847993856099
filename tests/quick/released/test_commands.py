"""Every released command, argument and flag is still there, and means the same."""

import inspect

import click
import pytest
from support.released import call, recorded

from repromatrix import cli, sessions

COMMANDS = recorded("commands")


def describe(parameter):
    facts = parameter.to_info_dict()
    description = {
        "repeats": facts["multiple"] or facts["nargs"] == -1,
        "required": facts["required"],
        "takes_a_value": not facts.get("is_flag"),
    }
    if facts["default"] not in (None, False) and not callable(facts["default"]):
        description["default"] = str(facts["default"])
    if "choices" in facts["type"]:
        description["choices"] = [str(choice) for choice in facts["type"]["choices"]]
    return description


def parameters_of(name):
    """Return a command's arguments in order, and its parameters by each spelling."""
    context = click.Context(cli.group)
    parameters = cli.group.get_command(context, name).params
    arguments = [parameter for parameter in parameters if isinstance(parameter, click.Argument)]
    flags = {}
    for parameter in parameters:
        flags |= dict.fromkeys(parameter.opts, parameter)
    return arguments, flags


def assert_still_accepts(parameter, released):
    today = describe(parameter)
    assert set(released.get("choices", ())) <= set(today.get("choices", ()))
    assert "choices" in released or "choices" not in today
    assert today["required"] <= released["required"]
    assert today["repeats"] >= released["repeats"]
    assert today["takes_a_value"] == released["takes_a_value"]
    if released.get("default") != "<this Python>":
        assert today.get("default") == released.get("default")


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_keeps_its_arguments(name):
    arguments, _ = parameters_of(name)
    released = COMMANDS[name]["arguments"]
    assert len(arguments) >= len(released)
    for argument, description in zip(arguments, released, strict=False):
        assert_still_accepts(argument, description)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_keeps_its_flags_and_their_short_forms(name):
    _, flags = parameters_of(name)
    for spellings, description in COMMANDS[name]["flags"].items():
        (flag,) = {flags[spelling] for spelling in spellings.split()}
        assert_still_accepts(flag, description)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_requires_nothing_new(name):
    _, flags = parameters_of(name)
    required = {parameter for parameter in flags.values() if parameter.required}
    assert len(required) <= sum(argument["required"] for argument in COMMANDS[name]["arguments"])


@pytest.mark.parametrize("flag", ["-h", "--help"])
def test_every_command_has_help(flag):
    overview = call(flag).output
    for name in COMMANDS.keys() - {"images"}:  # only `nox -s images` calls that one
        assert f"\n  {name} " in overview
        assert call(name, flag).output.startswith(f"Usage: repromatrix {name}")


def test_the_version_is_printed():
    assert call("--version").output.startswith("repromatrix, version ")


def test_register_takes_a_matrix_by_position_by_name_or_not_at_all():
    signature = inspect.signature(sessions.register)
    signature.bind()
    signature.bind("gpu.yaml")
    signature.bind(matrix="gpu.yaml")
    assert signature.parameters["matrix"].default == "matrix.yaml"
