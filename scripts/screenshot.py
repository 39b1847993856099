"""Makes the README's picture of the site from the recorded run. Needs Chromium: apt-get install chromium."""

import argparse
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

from repromatrix.errors import UserError
from repromatrix.report.site import write_site
from repromatrix.results.store import find_run

ROOT = Path(__file__).resolve().parent.parent
# In pixels.
WIDTH = 1280
HEIGHT = 2400
MARGIN = 16


def widen_to_fit_every_stack(page: Page) -> int:
    """Widen the window until the table does not scroll, and return its width."""
    overflow = page.locator(".frame").evaluate("frame => frame.scrollWidth - frame.clientWidth")
    width = WIDTH + overflow
    page.add_style_tag(content="main { max-width: none !important }")
    page.set_viewport_size({"width": width, "height": HEIGHT})
    return width


def photograph(index: Path, chromium: str, output: Path) -> None:
    """Save a picture of the page, down to the table's key."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
        page.goto(index.as_uri())
        width = widen_to_fit_every_stack(page)
        key = page.locator("#key").bounding_box()
        height = key["y"] + key["height"] + MARGIN
        page.screenshot(path=output, clip={"x": 0, "y": 0, "width": width, "height": height})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=ROOT / "results" / "recorded")
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "docs" / "site.png")
    options = parser.parse_args()

    chromium = shutil.which("chromium")
    if chromium is None:
        parser.error("chromium is not installed")
    with tempfile.TemporaryDirectory() as site:
        try:
            write_site(find_run(options.results), Path(site))
        except UserError as error:
            parser.error(str(error))
        photograph(Path(site, "index.html"), chromium, options.output)
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
