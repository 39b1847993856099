"""What can be told of the site without a browser."""

import json
import re

import pytest
from support.made_up_runs import broken, cell, not_run, result, run, store

from repromatrix.errors import InputError
from repromatrix.report.site import write_site

CPU = cell(torch="2.5.1")
GPU = cell(torch="2.5.1", cuda="12.4")
LINK = re.compile(r'(?:href|src)="(?!data:)(?P<address>[^"#]*)#?(?P<anchor>[^"]*)"')


def assert_links_stay_inside(site, page):
    for link in LINK.finditer(page.read_text()):
        target = page
        if link["address"]:
            target = (page.parent / link["address"]).resolve()
        assert target.is_relative_to(site)
        assert target.is_file()
        if link["anchor"]:
            assert f'id="{link["anchor"]}"' in target.read_text()


def test_every_link_leads_to_a_file_of_the_site_and_no_path_of_the_host_is_in_it(tmp_path):
    repros = ["../up.py", "a.py::test[x/y]", "a.py::test[X/Y]", "a.py::test[#?%]"]
    results = []
    for repro in repros:
        results += [result(CPU, repro, "fail"), result(GPU, repro, "fail")]
    made = run([CPU, GPU, broken("bad", "no")], results)
    logs = dict.fromkeys([*repros, "bad"], "log")
    site = tmp_path / "site"

    write_site(store(made, tmp_path, logs, sources={"a.py": "pass"}), site)

    names_ignoring_case = {page.name.lower() for page in (site / "repros").iterdir()}
    assert len(names_ignoring_case) == 4
    assert len(list((site / "logs").iterdir())) == 9
    for page in site.rglob("*.html"):
        assert str(tmp_path) not in page.read_text()
        assert_links_stay_inside(site, page)
    document = json.loads((site / "results.json").read_text())
    assert len(document["results"]) == 8
    assert (site / "compatibility.md").read_text().startswith("# Compatibility")


def test_writing_the_site_again_drops_old_pages_and_keeps_other_files(tmp_path):
    write_site(run([CPU], [result(CPU, "old.py")]), tmp_path)
    (tmp_path / "CNAME").write_text("mine")

    write_site(run([CPU], [result(CPU, "new.py")]), tmp_path)

    (page,) = (tmp_path / "repros").iterdir()
    assert page.name.startswith("new-py")
    assert (tmp_path / "CNAME").read_text() == "mine"


def test_the_site_leaves_someone_elses_folder_alone(tmp_path):
    (tmp_path / "repros").mkdir()
    with pytest.raises(InputError, match="already holds repros"):
        write_site(run([CPU], []), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["repros"]


def test_a_simulated_run_gets_no_site(tmp_path):
    made = run([CPU], [result(CPU, "a.py")], simulated=True)
    with pytest.raises(InputError, match="simulated"):
        write_site(made, tmp_path / "site")
    assert not (tmp_path / "site").exists()


def test_the_site_of_a_run_that_measured_nothing_says_so(tmp_path):
    write_site(run([not_run("x", "no GPU")], [], finished=False), tmp_path)
    index = (tmp_path / "index.html").read_text()
    assert "Nothing was measured." in index
    assert "unfinished" in index
    assert "0 of 1 cell measured" in index
    assert "no GPU" in index


def test_the_site_of_a_run_that_left_tests_out_says_so(tmp_path):
    write_site(run([CPU], [result(CPU, "a.py")], left_out=["b.py"]), tmp_path)
    assert "some tests were left out" in (tmp_path / "index.html").read_text()


def test_a_files_own_result_is_not_counted_as_a_case(tmp_path):
    results = [result(CPU, "a.py", "skip"), result(GPU, "a.py::one"), result(GPU, "a.py::two")]
    write_site(run([CPU, GPU], results), tmp_path)
    assert "<small>2 cases</small>" in (tmp_path / "index.html").read_text()


def test_a_large_suites_pages_keep_their_links_and_their_text(tmp_path):
    results = [result(CPU, f'<b>{file}.py::test["<b>{case}]') for file in range(51) for case in range(2)]
    write_site(run([CPU], results), tmp_path)
    for page in (tmp_path / "index.html", next(tmp_path.glob("repros/*-cases.html"))):
        assert not re.search(r"<b>\d", page.read_text())
        assert_links_stay_inside(tmp_path, page)
