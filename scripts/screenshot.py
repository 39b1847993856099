"""Makes the README's picture of the site from the recorded run. Needs Chromium: apt-get install chromium."""

import argparse
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from repromatrix.errors import UserError
from repromatrix.report.site import write_site
from repromatrix.results.store import find_run

ROOT = Path(__file__).resolve().parent.parent
WIDTH, MARGIN = 1280, 16


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=ROOT / "results" / "recorded")
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "docs" / "site.png")
    options = parser.parse_args()
    chromium = shutil.which("chromium") or parser.error("chromium is not installed")
    with tempfile.TemporaryDirectory() as site, sync_playwright() as playwright:
        try:
            write_site(find_run(options.results), Path(site))
        except UserError as error:
            parser.error(str(error))
        page = playwright.chromium.launch(executable_path=chromium).new_page(viewport={"width": WIDTH, "height": 2400})
        page.goto(Path(site, "index.html").as_uri())
        # Wide enough for every stack, and down to the table's key.
        hidden = page.locator(".frame").evaluate("frame => frame.scrollWidth - frame.clientWidth")
        page.add_style_tag(content="main { max-width: none !important }")
        page.set_viewport_size({"width": WIDTH + hidden, "height": 2400})
        key = page.locator("#key").bounding_box()
        clip = {"x": 0, "y": 0, "width": WIDTH + hidden, "height": key["y"] + key["height"] + MARGIN}
        page.screenshot(path=options.output, clip=clip)
    print(f"Wrote {options.output}")


if __name__ == "__main__":
    main()
