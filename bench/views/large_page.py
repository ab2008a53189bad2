#!/usr/bin/env python3
"""How large is the page of a simulated 4,096-rank run, and how soon is it painted?

Usage: /usr/bin/python3 bench/views/large_page.py [BUILD_FOLDER]
Needs Debian's chromium, chromium-driver and python3-selenium.
"""

import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

BROWSER = Path(__file__).parent.parent.parent / "tests" / "views" / "browser.py"
JOB = """ranks=4096 ranks-per-host=32 seconds=30 step=0.1 samples=1 spots=64
hog=2777:5:10:0.5 slow-core=64-95:20:25:0.3"""


def main() -> int:
    build = Path(sys.argv[1] if len(sys.argv) > 1 else "build")
    browser = runpy.run_path(str(BROWSER))
    with tempfile.TemporaryDirectory() as folder:
        run, page = Path(folder, "run"), Path(folder, "page.html")
        subprocess.run([build / "tests" / "simulate", run, *JOB.split()], check=True)
        subprocess.run([build / "bin" / "lagline", "report", run, "--html", page], check=True)
        size_mb = page.stat().st_size / 1e6
        with browser["start"]() as driver:
            times_ms = [browser["load"](driver, page) for _ in range(3)]
    print(f"{size_mb:.1f} MB, painted after {times_ms} ms")
    return 0 if size_mb < 10 and max(times_ms) < 2000 else 1


if __name__ == "__main__":
    sys.exit(main())
