"""Take the manual's pictures of the review app and the report, on the demo. Needs Playwright and Chromium."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

import facemil
from facemil.demo import render_episode

DOCS = Path(__file__).parent.parent / "docs"


def picture_the_app(page: Page, out: Path) -> None:
    command = [sys.executable, "-m", "facemil", "review", str(out), "--no-browser", "-q"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.set_viewport_size({"width": 1200, "height": 700})
            page.goto(server.stdout.readline().strip() + "#questions")
            page.wait_for_function("() => document.querySelector('.screen img')?.naturalWidth")
            page.screenshot(path=DOCS / "review.png")
        finally:
            server.terminate()


def picture_the_report(page: Page, report: Path) -> None:
    page.set_viewport_size({"width": 1100, "height": 1110})
    page.goto(report.as_uri())
    page.screenshot(path=DOCS / "report.png")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        video = render_episode(Path(folder, "episodes")).video
        result = facemil.run(video, Path(folder, "out"), models="builtin")
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        picture_the_app(page, result.out)
        picture_the_report(page, result.report)
