"""A notebook's magics and shell lines, as plain Python. A shell line is never run."""

from __future__ import annotations

import re
import textwrap

TIMER = '''\
def print_time_of(statement):
    """What %timeit prints."""
    timer = timeit.Timer(statement)
    loops, _ = timer.autorange()
    print(f"{min(timer.repeat(3, loops)) / loops * 1000:.4g} ms per loop")
'''

_OPTIONS = r"(?: +-(?:[nrp] ?\d+|[qoct]))*"
_TIMED_CELL = re.compile(rf"\A\s*%%timeit{_OPTIONS} *(?P<setup>.*)\n")
_MAGIC = re.compile(
    rf"^(?P<indent> *)(?:%%?(?P<name>[a-z_]+){_OPTIONS}(?: +|$)|!(?=[\w./])|\$ )(?P<rest>.*)$", re.MULTILINE
)
_ASSIGNMENT = re.compile(r"(\w+)[= ] *(\S*)")
_INSTALL_LINE = re.compile(r"^(?:pip3?|conda|uv pip) install .*$", re.MULTILINE)


def without_magics(code: str, edits: list[str]) -> str:
    if cell := _TIMED_CELL.match(code):
        edits.append("replaced `%%timeit` with the timeit module")
        body = textwrap.indent(code[cell.end() :], "    ")
        code = f"{cell['setup']}\ndef cell():\n{body}\nprint_time_of(cell)"

    def replacement(magic: re.Match[str]) -> str:
        indent, name, rest = magic["indent"], magic["name"], magic["rest"]
        if name == "timeit":
            edits.append("replaced `%timeit` with the timeit module")
            return (
                f"{indent}print_time_of(lambda: exec({rest!r}))"
                if " = " in rest
                else f"{indent}print_time_of(lambda: {rest})"
            )
        if name == "env" and (variable := _ASSIGNMENT.fullmatch(rest)):
            edits.append("replaced `%env` with `os.environ`")
            return f"{indent}os.environ[{variable[1]!r}] = {variable[2]!r}"
        if name == "time" and rest:
            edits.append("dropped `%time`, and kept its statement")
            return indent + rest
        edits.append("dropped the shell lines and the notebook's magics")
        return f"{indent}pass" if indent else ""

    return _MAGIC.sub(replacement, _INSTALL_LINE.sub(r"!\g<0>", code))
