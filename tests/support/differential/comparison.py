"""Where a run differs from plain python and pytest. A difference that is let through is marked "Allowed"."""

import re
from pathlib import PurePath

from support.differential.features import ALWAYS_TESTED, UNCALLABLE
from support.differential.oracle import Colour, file_of

from repromatrix.run.measure.sessions import AFTER_UNCALLED_TESTS

FAILING = {Colour.RED, Colour.FLAKY}  # Allowed: a test that passed only on a rerun fails the run.
USAGE_ERROR, NO_TESTS = 4, 5  # exit statuses of pytest
ENDS_IN_A_SKIP = re.compile(r"^Skipped: .*\n\Z", re.MULTILINE)
RUNNERS_FAILURES = ("FAILED (", "***Test Failed***")  # as unittest and doctest end
COLOURS = {"pass": Colour.GREEN, "skip": Colour.SKIP, "flaky": Colour.FLAKY, "not-run": None}


def differences(truth, report, isolation):
    """Return a line for each difference."""
    if truth.suite.status == USAGE_ERROR and not truth.suite.offered:
        return list(_of_run_without_pytest(report))
    results = {result["repro"]: result for result in report.results if not _is_in_broken_folder(truth, result)}
    tests = {name: result for name, result in results.items() if "::" in name}
    others = {name: _colour(result) for name, result in results.items() if name not in tests}
    return [
        *_of_tests(truth, tests, isolation),
        *_of_scripts(truth, results),
        *_of_test_files(truth, others),
        *_of_other_results(truth, others),
        *_of_exit_code(truth, report),
    ]


def differences_of_suite(truth, report):
    """Return a line for each difference from one session of plain pytest."""
    colours = _colours_of_suite(truth, report)
    found = []
    for test in sorted({*truth.suite.tests, *(name for name in colours if "::" in name)}):
        expected = truth.suite.tests.get(test) or truth.suite.uncollected.get(test)
        # Allowed: after a crash, a test no longer sees the state of those before it.
        is_cut_off = truth.suite.fatal and colours.get(test) is truth.alone.get(test)
        if colours.get(test) is not expected and not is_cut_off:
            found.append(f"{test}: expected {expected}, got {colours.get(test)}")
    for name, colour in truth.suite.uncollected.items():
        if colours.get(name) is not colour:
            found.append(f"{name}: collecting it gives {colour}, but got {colours.get(name)}")

    has_failure = not FAILING.isdisjoint(colours.values())
    is_red = truth.suite.status not in (0, NO_TESTS) or not FAILING.isdisjoint(truth.suite.tests.values())
    if has_failure != is_red:
        found.append(f"pytest exits with {truth.suite.status}, but the results are {colours}")
    return found


def _colours_of_suite(truth, report):
    """The oracle stops at a file of which a part cannot be collected. A suite goes on, and need only fail there."""
    colours = {}
    for result in report.results:
        file = file_of(result["repro"])
        if truth.suite.uncollected.get(file) is not Colour.RED:
            colours[result["repro"]] = _colour(result)
        elif _colour(result) is Colour.RED:
            colours[file] = Colour.RED
    return colours


def _colour(result):
    if result["known"] == "xfail":
        return Colour.XFAIL
    return COLOURS.get(result["outcome"], Colour.RED)


def _is_in_broken_folder(truth, result):
    """Whether pytest could not import a conftest above it, and so says nothing of it."""
    return any(str(folder) in truth.suite.uncollected for folder in PurePath(file_of(result["repro"])).parents)


def _of_run_without_pytest(report):
    """pytest refuses its configuration, and so says nothing of any file. A script may still run."""
    if not report.exit_code:
        yield "pytest cannot start, but the run is green"
    for result in report.results:
        if file_of(result["repro"]) == ALWAYS_TESTED and _colour(result) is not Colour.RED:
            yield f"{result['repro']}: pytest cannot start, but got {result['outcome']}"


def _of_tests(truth, results, isolation):
    expected = _expected_tests(truth, isolation)
    for test in sorted({*expected, *results}):
        result = results.get(test)
        colour = _colour(result) if result else None
        if colour in expected.get(test, {None}):
            continue
        if not _is_blamed_for_the_exit(truth, test, result) and not _is_out_of_reach(truth, test, colour):
            yield f"{test}: expected one of {expected.get(test)}, got {colour}: {result and result['message']}"


def _expected_tests(truth, isolation):
    """Return the colours that each test may have. None stands for no result."""

    def colours(test, together):
        # Allowed: a test does not see another's state. Under xdist it may, if they meet on one worker.
        alone = truth.alone.get(test, together)
        return {alone, together} if isolation == "xdist" else {alone}

    expected = {test: colours(test, colour) for test, colour in truth.suite.tests.items()}
    for file, script in truth.scripts.items():
        for test, colour in script.pytest.tests.items():
            if file_of(test) != file:
                continue
            expected[test] = colours(test, colour)  # Allowed: a test that the script leaves uncalled still runs.
            is_skipped_helper = colour is Colour.SKIP and UNCALLABLE in test  # pytest never looked for its fixtures
            if test in script.called or test in script.pytest.uncallable or is_skipped_helper:
                expected[test].add(None)  # the script's own result stands for it, or it is only a helper
        for test, colour in script.python.tests.items():
            # What a script hands to xdist's workers is out of sight, and so runs again as if it were uncalled.
            expected[test] = {colour, truth.alone.get(test, colour)}
    return expected


def _is_blamed_for_the_exit(truth, test, result):
    """Whether pytest crashed at exit, and so did the process that this test had to itself."""
    script = truth.scripts.get(file_of(test))
    session = script.pytest if script else truth.suite
    return session.status < 0 and result is not None and result["outcome"] == "crash"


def _is_out_of_reach(truth, test, colour):
    """Whether a script that pytest cannot import left it uncalled. Such a test must not be green."""
    script = truth.scripts.get(file_of(test))
    if script is None or file_of(test) not in script.pytest.uncollected:
        return False
    was_run_by_unittest = "::Case" in test and "\nRan " in script.python.output
    return colour is not Colour.GREEN or was_run_by_unittest


def _of_scripts(truth, results):
    for file, script in truth.scripts.items():
        failing = [name for name in results if file_of(name) == file and _colour(results[name]) in FAILING]
        if script.pytest.uncollected.get(file) is Colour.SKIP:  # Allowed: it skips itself, so nothing was measured.
            continue
        if ENDS_IN_A_SKIP.search(script.python.output) and _colour(results[file]) is Colour.SKIP:
            continue  # Allowed: the same, from a test that it calls.
        if script.python.status and not failing:
            yield f"{file}: python exits with {script.python.status}, but no result fails"
        if not script.python.status and file in failing and not _may_fail_anyway(script, results[file]):
            yield f"{file}: python exits with 0, but got {results[file]['outcome']}: {results[file]['message']}"


def _may_fail_anyway(script, result):
    if script.python.uncollected or any(words in script.python.output for words in RUNNERS_FAILURES):
        return True  # Allowed: it ignored a failure of the runner that it started.
    if result["message"].startswith(AFTER_UNCALLED_TESTS):
        return bool(script.pytest.status)  # `pytest FILE` must fail too
    callable_tests = script.pytest.tests.keys() - script.pytest.uncallable
    only_defines = not script.has_main and result["repro"] not in map(file_of, callable_tests)
    return only_defines and result["message"].startswith("nothing would run")  # Allowed: nothing was measured.


def _of_test_files(truth, colours):
    for file, colour in truth.suite.uncollected.items():
        if file in truth.suite.offered and file not in truth.scripts and colours.get(file) is not colour:
            yield f"{file}: importing it gives {colour}, but got {colours.get(file)}"
    for file in truth.declined:
        if colours.get(file, "no result") is not None:
            yield f"{file}: pytest runs none of its tests, but got {colours.get(file)}"


def _of_other_results(truth, colours):
    suite = truth.suite
    for name, colour in colours.items():
        if name not in truth.scripts and colour in FAILING and not suite.status:
            yield f"{name}: it fails, but pytest exits with 0"
        if name.endswith(".py") and name not in suite.offered:
            yield f"{name}: it has a result, but pytest's configuration ignores it"


def _of_exit_code(truth, report):
    has_failure = any(_colour(result) in FAILING for result in report.results)
    if bool(report.exit_code) != has_failure:
        yield f"the exit code {report.exit_code} does not follow from the results"
    suite = truth.suite
    red_files = {file for file in suite.offered if suite.uncollected.get(file) is Colour.RED}
    is_explained = red_files or Colour.RED in suite.tests.values()  # those are compared one by one
    if suite.status and not is_explained and not has_failure:
        yield f"pytest exits with {suite.status}, but the run is green"
