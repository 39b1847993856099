"""Builds simulated faults, and runs the bundled repros against them under plain pytest."""

import os
import subprocess
import sys
from xml.etree import ElementTree

from support.paths import REPOSITORY, SIMULATED
from support.real_parts import program

PASS = "pass"
JUNIT_FILE = "junit.xml"


def build_library(c_file, library, *flags):
    """Compile one of the C files in this folder, and return the library's path."""
    options = ["-shared", "-fPIC", "-O1", "-Wall", "-Werror"]
    subprocess.run([program("gcc"), *options, SIMULATED / c_file, "-o", library, *flags], check=True)
    return library


def plain_pytest_environ(variables):
    """Return our variables plus `variables`, without any that a cell or the outer pytest has set."""
    environ = {}
    for name, value in os.environ.items():
        if not name.startswith(("REPROMATRIX", "PYTEST")):
            environ[name] = value
    environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    for name, value in variables.items():
        environ[name] = str(value)
    return environ


def run_pytest(folder, *repros, python=sys.executable, options=(), **variables):
    """Run pytest on files or node ids in repro/, and return the finished process. Its report goes into `folder`."""
    command = [python, "-m", "pytest", "-p", "no:cacheprovider", f"--junitxml={folder / JUNIT_FILE}", *options]
    command += [f"repro/{repro}" for repro in repros]
    return subprocess.run(
        command,
        cwd=REPOSITORY,
        env=plain_pytest_environ(variables),
        capture_output=True,
        text=True,
        timeout=300,
    )


def run_repros(folder, *repros, **keywords):
    """Like `run_pytest`, but return each case's verdict by its name."""
    report = folder / JUNIT_FILE
    report.unlink(missing_ok=True)
    process = run_pytest(folder, *repros, **keywords)
    output = process.stdout + process.stderr
    assert report.exists(), output

    cases = ElementTree.parse(report).iter("testcase")
    verdicts = {case.get("name"): _verdict(case) for case in cases}
    assert verdicts, output
    return verdicts


def _verdict(case):
    """Return PASS, "skip: REASON", or the first line of the failure."""
    problems = list(case)
    if not problems:
        return PASS
    problem = problems[-1]
    first_line, _, _ = problem.get("message", "").partition("\n")
    if problem.tag == "skipped":
        return f"skip: {first_line}"
    return first_line


def verdicts_of(verdicts, *tests):
    """Return the distinct verdicts of those tests' cases. If none ran, the empty set meets no expectation."""
    distinct = set()
    for name, verdict in verdicts.items():
        test, _, _ = name.partition("[")
        if test in tests:
            distinct.add(verdict)
    return distinct


def verdicts_on_one_device(verdicts):
    """Return the distinct verdicts of the cases that do not need two GPUs."""
    return {verdict for name, verdict in verdicts.items() if "data_parallel" not in name}


def assert_all_say(verdicts, *texts):
    """Assert that there is a verdict, and that each one contains every text."""
    assert verdicts, "no such test ran"
    for verdict in verdicts:
        for text in texts:
            assert text in verdict, f"{text!r} is not in {verdict!r}"
