"""Takes the manual's picture of the HTML report: python -m scripts.devtools.report_picture docs/report.png"""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

WIDTH = 1200


def take(picture: str) -> None:
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        report = Path(folder, "report.html")
        demo = ["demo", "--fault", "followup-tdr", "--seed", "1", "--html", str(report)]
        if subprocess.run([sys.executable, "-m", "releasecheck", *demo]).returncode != 1:
            sys.exit("the demo did not fail as it should")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 1200}, device_scale_factor=1.25)
        page.goto(report.as_uri())
        height = page.evaluate("document.querySelector('#speed').offsetTop")
        page.screenshot(path=picture, clip={"x": 0, "y": 0, "width": WIDTH, "height": height})


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    take(sys.argv[1])
