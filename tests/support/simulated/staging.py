"""Builds simulated faults, and runs the bundled repros against them under plain pytest."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

from support.real_parts import program

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
PASS = "pass"


def build(source, library, *flags):
    command = [program("gcc"), "-shared", "-fPIC", "-O1", "-Wall", "-Werror", HERE / source, "-o", library, *flags]
    subprocess.run(command, check=True)
    return library


def start(scratch, *repros, python=sys.executable, options=(), **variables):
    """Runs pytest on files or node ids in repro/, and returns the finished process."""
    command = [python, "-m", "pytest", "-p", "no:cacheprovider", f"--junitxml={scratch / 'junit.xml'}", *options]
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("REPROMATRIX", "PYTEST"))}
    environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    environment.update({name: str(value) for name, value in variables.items()})
    return subprocess.run(
        [*command, *(f"repro/{repro}" for repro in repros)],
        cwd=ROOT,
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
    )


def run(scratch, *repros, **keywords):
    """{test: PASS, "skip: REASON" or the first line of its failure}."""
    report = scratch / "junit.xml"
    report.unlink(missing_ok=True)
    process = start(scratch, *repros, **keywords)
    assert report.exists(), process.stdout + process.stderr
    verdicts = {}
    for case in ElementTree.parse(report).iter("testcase"):
        verdicts[case.get("name")] = PASS
        for problem in case:
            first_line = problem.get("message", "").partition("\n")[0]
            verdicts[case.get("name")] = f"skip: {first_line}" if problem.tag == "skipped" else first_line
    assert verdicts, process.stdout + process.stderr
    return verdicts


def of(verdicts, *tests):
    """The distinct verdicts of those tests' cases. Empty if none ran, which equals no expectation."""
    return {verdict for name, verdict in verdicts.items() if name.partition("[")[0] in tests}


def all_say(verdicts, *texts):
    return bool(verdicts) and all(text in verdict for verdict in verdicts for text in texts)
