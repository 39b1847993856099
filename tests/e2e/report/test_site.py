"""Chromium clicks through the site, from file URLs."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright
from support import real_parts
from support.made_up_runs import broken, cell, fleet, not_run, result, run, store

from repromatrix.cli import invoke

MARKUP = "</script><img src=x onerror=alert(1)>\"'><b id=injected>{{ 7 * 7 }}"
AMAX, LINEAR = "repro/amax.py", "repro/test_linear.py::test_bias[float16]"
CPU = cell(torch="2.5.1")
GPUS = [
    cell(torch=torch, cuda="12.4", driver=driver, gpu="H100", packages={"numpy": "1.26.4"})
    for torch, driver in [("2.5.1", "525.60.13"), ("2.5.1", "535.104.05"), ("2.5.1", "580.65"), ("2.9.1", "580.65")]
]


def night(day):
    """The amax repro has always failed on driver 525, and Linear breaks on torch 2.9.1 on the third night."""
    results = []
    for on in (CPU, *GPUS):
        amax = ("fail", "operation not supported") if on is GPUS[0] else ("skip", "needs cuda") if on is CPU else ()
        linear = ("fail", "RuntimeError: CUBLAS_STATUS_NOT_SUPPORTED") if on is GPUS[3] and day >= 3 else ()
        results += [result(on, AMAX, *amax, known="amax" if on is GPUS[0] else None), result(on, LINEAR, *linear)]
        results += [result(on, "repro/test_linear.py::test_plain"), result(on, "repro/always.py", "crash", known="x")]
        results += [result(on, "repro/fine.py")]
    issues = {"amax": {"link": "https://example.org/amax", "workaround": "Use driver 535."}}
    cells = [CPU, *GPUS, not_run("rocm6.2", "needs an AMD GPU", rocm="6.2")]
    return run(cells, results, day=f"2026-03-0{day}", known_issues=issues)


def publish(folder, *runs, **texts):
    for made in runs:
        store(made, folder / "results", **texts)
    assert invoke(["report", str(folder / "results"), "--format", "html", "-o", str(folder / "site")]) == 0
    return (folder / "site" / "index.html").as_uri()


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    texts = {"logs": {AMAX: "Traceback: launch failed"}, "sources": {AMAX: "import torch\nupdate_amax()\n"}}
    return publish(tmp_path_factory.mktemp("nights"), night(1), night(2), night(3), **texts)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=real_parts.program("chromium"))


@pytest.fixture
def visit(browser):
    """Fails the test if a page fetches anything from elsewhere, throws, or opens a dialog."""
    pages, faults = [], []

    def visit(address, **options):
        pages.append(page := browser.new_page(offline=True, **options))
        page.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.goto(address)
        return page

    yield visit
    for page in pages:
        page.context.close()
    assert faults == []


def repros_shown(page):
    return [row.get_attribute("data-repro") for row in page.locator("tr[data-repro]:visible").all()]


def test_the_top_says_when_how_much_and_what_changed(visit, site):
    page = visit(site)
    expect(page.locator("header")).to_contain_text("2026-03-03 02:00 UTC · 5 of 6 cells measured")
    expect(page.locator("#changes summary")).to_contain_text("Since the run of 2026-03-02 02:00 UTC: 1 broke.")
    expect(page.locator(f"tr[data-repro='{AMAX}'] th")).to_contain_text("fails with driver 525")
    expect(page.locator("#not-run")).to_contain_text("needs an AMD GPU")
    expect(page.locator("thead tr").first.locator("th").nth(1)).to_have_attribute("colspan", "4")
    page.locator("#changes a").click()
    expect(page.locator(":target .strip")).to_have_text("✓✓✗")
    expect(page.locator(":target")).to_contain_text("Changed from pass to fail on 2026-03-03")


@pytest.mark.parametrize("scripts", [True, False])
def test_a_cell_opens_to_all_that_is_known_of_it(visit, site, scripts):
    page = visit(site, java_script_enabled=scripts)
    page.locator(f"tr[data-repro='{AMAX}'] td.known a").click()
    page = visit(page.url, java_script_enabled=scripts)  # its own link
    opened = page.locator(".result dl:visible")
    for said in ("operation not supported", "launch failed", "driver 525.60.13", "Use driver 535.", "same in 3 runs"):
        expect(opened).to_contain_text(said)
    expect(opened.locator(".command")).to_have_text(f"repromatrix run {AMAX} --cells {GPUS[0].id}")
    expect(opened.get_by_role("link", name="amax", exact=True)).to_have_attribute("href", "https://example.org/amax")
    for link, said in [("Source", "update_amax()"), ("The whole log", "launch failed"), ("driver 525", "1.26.4")]:
        opened.get_by_role("link", name=link).click()
        expect(page.locator("body")).to_contain_text(said)
        page.go_back()


def test_a_file_opens_to_its_cases(visit, site):
    page = visit(site)
    assert LINEAR not in repros_shown(page)
    page.get_by_role("link", name="1/2 FAIL").click()
    assert LINEAR in repros_shown(page)


def test_by_keyboard_with_no_scripts(visit, site):
    page = visit(site, java_script_enabled=False)
    expect(page.locator("#controls")).to_be_hidden()

    def tab_to(selector):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reached {selector}")

    tab_to("#grid summary")
    tab_to(".case .new a")
    expect(page.locator(".result dl:visible")).to_contain_text("CUBLAS_STATUS_NOT_SUPPORTED")


def test_a_reader_picks_a_stack(visit, site):
    page = visit(site)
    for label, value in [("torch", "2.5.1"), ("runtime", "CUDA 12.4"), ("driver", "525.60.13"), ("gpus", "1")]:
        page.locator(f"select[name={label}]").select_option(value)
    page = visit(page.url)
    neighbour = "torch 2.5.1, CUDA 12.4, driver 535.104.05, H100, 1 GPU, numpy 1.26.4"
    expect(page.locator("#answer h2")).to_have_text("2 repros fail there")
    expect(page.locator("#answer li")).to_have_text(
        [
            "repro/always.py fails. It passes on no stack that was tested.",
            f"{AMAX} fails. Nearest stack that passes: {neighbour}.",
        ]
    )
    expect(page.locator(f"tr[data-repro='{AMAX}'] td:visible")).to_have_class(["known"])
    expect(page.locator("thead tr").first.locator("th:visible").nth(1)).to_have_attribute("colspan", "1")


@pytest.mark.parametrize("query", ["torch=2.9.1&driver=525", "driver=other", "torch=2.5.10", "gpus=<b>"])
def test_a_stack_that_never_ran_is_not_tested(visit, site, query):
    page = visit(f"{site}?{query}")
    expect(page.locator("#answer h2")).to_have_text("Not tested")
    expect(page.locator("#grid")).to_be_hidden()


@pytest.mark.parametrize(
    ("label", "repros"),
    [("Failures", ["repro/always.py", AMAX, LINEAR]), ("Differences", [AMAX, LINEAR]), ("Changes", [LINEAR])],
)
def test_filters_live_in_the_address(visit, site, label, repros):
    page = visit(site)
    page.get_by_label(label).check()
    assert page.url.endswith(f"?only={label.lower()}")
    assert repros_shown(page) == repros_shown(visit(page.url)) == repros
    page.get_by_label(label).uncheck()
    assert page.url == site
    assert "repro/fine.py" in repros_shown(page)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_state_is_legible_and_needs_no_colour(visit, site, scheme):
    def luminance(colour):
        parts = [int(part) / 255 for part in re.findall(r"\d+", colour)]
        red, green, blue = (part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts)
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05

    page = visit(site, color_scheme=scheme)
    looks = "all => all.map(one => [getComputedStyle(one).color, getComputedStyle(one).backgroundColor])"
    pairs = [[luminance(colour) for colour in pair] for pair in page.locator("body, #key .chip").evaluate_all(looks)]
    assert (pairs[0][0] > pairs[0][1]) == (scheme == "dark")
    assert min(max(pair) / min(pair) for pair in pairs) >= 4.5  # WCAG's AA
    assert len(set(page.locator("#key .chip").all_inner_texts())) == 7


def test_200_cells_on_a_phone_keep_their_headers(visit, tmp_path):
    page = visit(publish(tmp_path, fleet(200, 30)), viewport={"width": 375, "height": 667})
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.locator(".frame").evaluate("frame => { frame.scrollIntoView(); frame.scrollTo(1e6, 1e6) }")
    last = page.locator("tbody tr").last
    for part in (last.locator("th"), last.locator("td").last, page.locator("thead").get_by_text("2.12.1")):
        expect(part).to_be_in_viewport()
    last.locator("td a").last.click()
    expect(page.locator(":target dl")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_markup_stays_text_on_every_page(visit, tmp_path):
    on = cell(MARKUP, declared={}, torch=MARKUP, cuda=MARKUP, packages={MARKUP: MARKUP}, warnings=[MARKUP])
    name = f"{MARKUP}::{MARKUP}"
    issues = {MARKUP: {"link": "javascript:alert(1)", "workaround": MARKUP}}
    cells = [on, CPU, not_run("absent", MARKUP), broken("bad", MARKUP)]
    failure = result(on, name, "fail", MARKUP, known=MARKUP, isolation=MARKUP)
    nights = [run(cells, [one, result(CPU, name)], known_issues=issues) for one in (result(on, name), failure)]
    page = visit(publish(tmp_path, *nights, logs={name: MARKUP, "bad": MARKUP}, sources={MARKUP: MARKUP}))
    page.locator("select[name=torch]").select_option(MARKUP)
    expect(page.locator("#answer li a").first).to_have_text(name)
    expect(page.locator("img, #injected")).to_have_count(0)
    pages = sorted((tmp_path / "site").rglob("*.html"))
    assert len(pages) == 5
    for path in pages:
        page.goto(path.as_uri())
        expect(page.locator("img, #injected, [href^=javascript]")).to_have_count(0)
        expect(page.locator("main")).to_contain_text(CPU.id if CPU.id[-3:] in path.name else MARKUP)
