"""Chromium clicks through the site, from file URLs."""

import itertools
import re

import pytest
from playwright.sync_api import expect, sync_playwright
from support import real_parts
from support.made_up_runs import broken, cell, fleet, not_run, result, run, store

from repromatrix.cli import invoke

MARKUP = "</script><img src=x onerror=alert(1)>\"'><b id=injected>{{ 7 * 7 }}"
AMAX = "repro/amax.py"
AMAX_ROW = f"tr[data-repro='{AMAX}']"
LINEAR = "repro/test_linear.py::test_bias[float16]"
MOST_TABS = 60
PHONE = {"width": 375, "height": 667}
WCAG_AA_CONTRAST = 4.5


def gpu_cell(torch, driver):
    return cell(torch=torch, cuda="12.4", driver=driver, gpu="H100", packages={"numpy": "1.26.4"})


CPU = cell(torch="2.5.1")
OLD_DRIVER = gpu_cell("2.5.1", "525.60.13")
NEW_TORCH = gpu_cell("2.9.1", "580.65")
CELLS = [CPU, OLD_DRIVER, gpu_cell("2.5.1", "535.104.05"), gpu_cell("2.5.1", "580.65"), NEW_TORCH]


def amax_result(on):
    """This repro has always failed on driver 525."""
    if on is OLD_DRIVER:
        return result(on, AMAX, "fail", "operation not supported", known="amax")
    if on is CPU:
        return result(on, AMAX, "skip", "needs cuda")
    return result(on, AMAX)


def linear_result(on, day):
    """This repro breaks on torch 2.9.1 on the third night."""
    if on is NEW_TORCH and day >= 3:
        return result(on, LINEAR, "fail", "RuntimeError: CUBLAS_STATUS_NOT_SUPPORTED")
    return result(on, LINEAR)


def night(day):
    results = []
    for on in CELLS:
        results += [
            amax_result(on),
            linear_result(on, day),
            result(on, "repro/test_linear.py::test_plain"),
            result(on, "repro/always.py", "crash", known="x"),
            result(on, "repro/fine.py"),
        ]
    issues = {"amax": {"link": "https://example.org/amax", "workaround": "Use driver 535."}}
    cells = [*CELLS, not_run("rocm6.2", "needs an AMD GPU", rocm="6.2")]
    return run(cells, results, day=f"2026-03-0{day}", known_issues=issues)


def publish(folder, runs, logs=None, sources=None):
    """Store the runs, write the last one's site, and return its address."""
    for made in runs:
        store(made, folder / "results", logs, sources)
    assert invoke(["report", str(folder / "results"), "--format", "html", "-o", str(folder / "site")]) == 0
    return (folder / "site" / "index.html").as_uri()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return publish(
        tmp_path_factory.mktemp("nights"),
        [night(1), night(2), night(3)],
        logs={AMAX: "Traceback: launch failed"},
        sources={AMAX: "import torch\nupdate_amax()\n"},
    )


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=real_parts.program("chromium"))


@pytest.fixture
def visit(browser):
    """A function that opens a page. The test fails if a page fetches from elsewhere, throws, or opens a dialog."""
    pages = []
    faults = []

    def on_request(request):
        if not request.url.startswith("file:"):
            faults.append(request.url)

    def on_dialog(dialog):
        faults.append(dialog.message)
        dialog.dismiss()

    def visit(address, **options):
        page = browser.new_page(offline=True, **options)
        pages.append(page)
        page.on("request", on_request)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", on_dialog)
        page.goto(address)
        return page

    yield visit
    for page in pages:
        page.context.close()
    assert faults == []


def repros_shown(page):
    rows = page.locator("tr[data-repro]:visible").all()
    return [row.get_attribute("data-repro") for row in rows]


def first_heading_shown(page):
    top_row = page.locator("thead tr").first
    return top_row.locator("th:visible").nth(1)


def page_width(page):
    return page.evaluate("document.documentElement.scrollWidth")


def tab_to_and_enter(page, selector):
    for _ in range(MOST_TABS):
        page.keyboard.press("Tab")
        if page.locator(f"{selector}:focus").count():
            page.keyboard.press("Enter")
            return
    pytest.fail(f"Tab never reached {selector}")


def luminance(colour):
    """Return the relative luminance of "rgb(1, 2, 3)", as WCAG defines it."""
    channels = []
    for digits in re.findall(r"\d+", colour):
        share = int(digits) / 255
        if share <= 0.04045:
            channels.append(share / 12.92)
        else:
            channels.append(((share + 0.055) / 1.055) ** 2.4)
    red, green, blue = channels
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def text_and_background(element):
    """Return the luminance of each."""
    text = element.evaluate("element => getComputedStyle(element).color")
    background = element.evaluate("element => getComputedStyle(element).backgroundColor")
    return luminance(text), luminance(background)


def contrast(element):
    darker, lighter = sorted(text_and_background(element))
    return (lighter + 0.05) / (darker + 0.05)


def test_the_index_says_when_it_ran_how_much_was_measured_and_what_changed(visit, site):
    page = visit(site)
    expect(page.locator("header")).to_contain_text("2026-03-03 02:00 UTC · 5 of 6 cells measured")
    expect(page.locator("#changes summary")).to_contain_text("Since the run of 2026-03-02 02:00 UTC: 1 broke.")
    expect(page.locator(f"{AMAX_ROW} th")).to_contain_text("fails with driver 525")
    expect(page.locator("#not-run")).to_contain_text("needs an AMD GPU")
    expect(first_heading_shown(page)).to_have_attribute("colspan", "4")

    page.locator("#changes a").click()
    expect(page.locator(":target .strip")).to_have_text("✓✓✗")
    expect(page.locator(":target")).to_contain_text("Changed from pass to fail on 2026-03-03")


@pytest.mark.parametrize("scripts", [True, False])
def test_a_result_opens_to_all_that_is_known_of_it(visit, site, scripts):
    page = visit(site, java_script_enabled=scripts)
    page.locator(f"{AMAX_ROW} td.known a").click()
    page = visit(page.url, java_script_enabled=scripts)  # it has a link of its own

    panel = page.locator(".result dl:visible")
    for text in ("operation not supported", "launch failed", "driver 525.60.13", "Use driver 535.", "same in 3 runs"):
        expect(panel).to_contain_text(text)
    expect(panel.locator(".command")).to_have_text(f"repromatrix run {AMAX} --cells {OLD_DRIVER.id}")
    expect(panel.get_by_role("link", name="amax", exact=True)).to_have_attribute("href", "https://example.org/amax")

    text_behind = {"Source": "update_amax()", "The whole log": "launch failed", "driver 525": "1.26.4"}
    for link, text in text_behind.items():
        panel.get_by_role("link", name=link).click()
        expect(page.locator("body")).to_contain_text(text)
        page.go_back()


def test_a_file_opens_to_its_cases(visit, site):
    page = visit(site)
    assert LINEAR not in repros_shown(page)
    page.get_by_role("link", name="1/2 FAIL").click()
    assert LINEAR in repros_shown(page)


def test_a_result_can_be_reached_by_keyboard_with_no_scripts(visit, site):
    page = visit(site, java_script_enabled=False)
    expect(page.locator("#controls")).to_be_hidden()
    tab_to_and_enter(page, "#grid summary")
    tab_to_and_enter(page, ".case .new a")
    expect(page.locator(".result dl:visible")).to_contain_text("CUBLAS_STATUS_NOT_SUPPORTED")


def test_picking_a_stack_shows_what_fails_there_and_the_nearest_that_passes(visit, site):
    page = visit(site)
    choices = {"torch": "2.5.1", "runtime": "CUDA 12.4", "driver": "525.60.13", "gpus": "1"}
    for name, value in choices.items():
        page.locator(f"select[name={name}]").select_option(value)
    page = visit(page.url)

    neighbour = "torch 2.5.1, CUDA 12.4, driver 535.104.05, H100, 1 GPU, numpy 1.26.4"
    expect(page.locator("#answer h2")).to_have_text("2 repros fail there")
    expect(page.locator("#answer li")).to_have_text(
        [
            "repro/always.py fails. It passes on no stack that was tested.",
            f"{AMAX} fails. Nearest stack that passes: {neighbour}.",
        ]
    )
    expect(page.locator(f"{AMAX_ROW} td:visible")).to_have_class(["known"])
    expect(first_heading_shown(page)).to_have_attribute("colspan", "1")


@pytest.mark.parametrize("query", ["torch=2.9.1&driver=525", "driver=other", "torch=2.5.10", "gpus=<b>"])
def test_a_stack_that_never_ran_is_not_tested(visit, site, query):
    page = visit(f"{site}?{query}")
    expect(page.locator("#answer h2")).to_have_text("Not tested")
    expect(page.locator("#grid")).to_be_hidden()


@pytest.mark.parametrize(
    ("label", "repros"),
    [
        ("Failures", ["repro/always.py", AMAX, LINEAR]),
        ("Differences", [AMAX, LINEAR]),
        ("Changes", [LINEAR]),
    ],
)
def test_filters_live_in_the_address(visit, site, label, repros):
    page = visit(site)
    page.get_by_label(label).check()
    assert page.url.endswith(f"?only={label.lower()}")
    assert repros_shown(page) == repros
    assert repros_shown(visit(page.url)) == repros

    page.get_by_label(label).uncheck()
    assert page.url == site
    assert "repro/fine.py" in repros_shown(page)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_state_is_legible_and_needs_no_colour(visit, site, scheme):
    page = visit(site, color_scheme=scheme)
    body = page.locator("body")
    chips = page.locator("#key .chip")

    text, background = text_and_background(body)
    assert (text > background) == (scheme == "dark")
    for element in (body, *chips.all()):
        assert contrast(element) >= WCAG_AA_CONTRAST
    assert len(set(chips.all_inner_texts())) == 7


def test_200_cells_on_a_phone_keep_their_headers(visit, tmp_path):
    page = visit(publish(tmp_path, [fleet(200, 30)]), viewport=PHONE)
    assert page_width(page) == PHONE["width"]

    page.locator(".frame").evaluate("frame => { frame.scrollIntoView(); frame.scrollTo(1e6, 1e6) }")
    last_row = page.locator("tbody tr").last
    expect(last_row.locator("th")).to_be_in_viewport()
    expect(last_row.locator("td").last).to_be_in_viewport()
    expect(page.locator("thead").get_by_text("2.12.1")).to_be_in_viewport()

    last_row.locator("td a").last.click()
    expect(page.locator(":target dl")).to_be_in_viewport()
    assert page_width(page) == PHONE["width"]


def large_suite():
    """Of 60 files with 10 tests each, the last fails 8 on the new torch, and the first has a known failure."""
    old, new = cell(torch="2.5.1"), cell(torch="2.9.1")
    results = []
    for file, case, on in itertools.product(range(60), range(10), (old, new)):
        repro = f"tests/test_{file}.py::test_values[{case}]"
        if (file, case) == (0, 0):
            results.append(result(on, repro, "fail", known="xfail"))
        else:
            fails = file == 59 and case >= 2 and on is new
            results.append(result(on, repro, "fail" if fails else "pass"))
    return run([old, new], results)


def test_a_large_suite_leads_with_what_fails_and_counts_every_test(visit, tmp_path):
    site = publish(tmp_path, [large_suite()])
    page = visit(site, viewport=PHONE)
    failing = [f"tests/test_59.py::test_values[{case}]" for case in range(2, 7)]
    assert repros_shown(page) == [*failing, "tests/test_59.py (3 other cases)", "tests/test_59.py (2 other cases)"]
    expect(page.locator("#order")).to_contain_text("2 of 60 files")
    expect(page.locator("td.new").first).to_be_in_viewport(ratio=0.9)
    expect(page.locator("tr[data-repro]")).to_have_count(67)

    page.locator("select[name=torch]").select_option("2.9.1")
    expect(page.locator("#answer h2")).to_have_text("9 repros fail there")
    expect(page.locator("#answer p")).to_contain_text("591 repros passed, 0 not tested")

    page = visit(f"{site}?q=test_7.py::test_values[3]")
    assert repros_shown(page) == ["tests/test_7.py (10 cases)"]
    page.locator("tr.case th a:visible").click()
    page.locator("tr.case td a").last.click()
    expect(page.locator(":target")).to_contain_text("tests/test_7.py::test_values[9]")


def test_markup_stays_text_on_every_page(visit, tmp_path):
    marked_up = cell(MARKUP, declared={}, torch=MARKUP, cuda=MARKUP, packages={MARKUP: MARKUP}, warnings=[MARKUP])
    cells = [marked_up, CPU, not_run("absent", MARKUP), broken("bad", MARKUP)]
    repro = f"{MARKUP}::{MARKUP}"
    issues = {MARKUP: {"link": "javascript:alert(1)", "workaround": MARKUP}}
    failure = result(marked_up, repro, "fail", MARKUP, known=MARKUP, isolation=MARKUP)
    nights = [
        run(cells, [result(marked_up, repro), result(CPU, repro)], known_issues=issues),
        run(cells, [failure, result(CPU, repro)], known_issues=issues),
    ]
    site = publish(tmp_path, nights, logs={repro: MARKUP, "bad": MARKUP}, sources={MARKUP: MARKUP})

    page = visit(site)
    page.locator("select[name=torch]").select_option(MARKUP)
    expect(page.locator("#answer li a").first).to_have_text(repro)
    expect(page.locator("img, #injected")).to_have_count(0)

    paths = sorted((tmp_path / "site").rglob("*.html"))
    assert len(paths) == 5
    for path in paths:
        page.goto(path.as_uri())
        expect(page.locator("img, #injected, [href^=javascript]")).to_have_count(0)
        is_the_cpu_stacks_page = CPU.id[-3:] in path.name
        expect(page.locator("main")).to_contain_text(CPU.id if is_the_cpu_stacks_page else MARKUP)
