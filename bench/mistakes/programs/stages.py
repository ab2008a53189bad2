"""Runs the stages of a pipeline as commands, one after another, and looks ten times a second
whether the command has ended. The fix waits for it.
"""

# mypy: disable-error-code=import

import subprocess
import time

from variant import IS_FIXED

STAGES = 30
POLL_INTERVAL_S = 0.1
COMMAND = ["awk", "BEGIN { for (i = 0; i < 1200000; i++) sum += sqrt(i); print sum }"]


def run_stage() -> int:
    with subprocess.Popen(COMMAND, stdout=subprocess.DEVNULL) as process:
        while not IS_FIXED and process.poll() is None:
            time.sleep(POLL_INTERVAL_S)
        return process.wait()


def main() -> None:
    for stage in range(STAGES):
        if run_stage() != 0:
            raise SystemExit(f"stage {stage} failed")


if __name__ == "__main__":
    main()
