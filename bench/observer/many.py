"""Does one observer keep up with hundreds of processes, and in how much memory?

Every process makes calls all the time, so the age of its file's last write is how far behind the
observer is. Memory is the observer's resident pages and the job's blocks in /dev/shm, each once.
Run from bench/: python3 -m observer.many [--lagline PATH]
"""

import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from harness import report_of

from observer.common import HERE, build, cpu_s, observer_of, parser_for, verdict

TARGET_MB = 200
# A write is due each second, and `lagline watch` promises to be at most this far behind.
TARGET_AGE_S = 2
LOOK_EVERY_S = 0.2
# A shell gives what it runs in the background no input, unless told to.
SCRIPT = 'exec 3<&0; for i in $(seq "$1"); do "$2" data <&3 & done; wait'


@dataclass
class Look:
    ages_s: list[float]
    own_mb: float
    shared_mb: float


def shared_files() -> set[Path]:
    return set(Path("/dev/shm").glob("lagline-*"))


def look_at(run: Path, observer: Path | None, foreign: set[Path]) -> Look:
    ages_s = [time.time() - file.stat().st_mtime for file in run.glob("*.process")]
    status = (observer / "status").read_text() if observer else ""
    own_kb = sum(int(size) for size in re.findall(r"Rss(?:Anon|File):\s*(\d+)", status))
    blocks = 0
    for file in shared_files() - foreign:
        with suppress(FileNotFoundError):
            blocks += file.stat().st_blocks
    return Look(ages_s, own_kb * 1024 / 1e6, blocks * 512 / 1e6)


def watch(run: Path, foreign: set[Path], seconds: float) -> list[Look]:
    observer = observer_of(run)
    start, before_s = time.monotonic(), cpu_s(observer) if observer else 0
    looks = []
    while time.monotonic() - start < seconds:
        time.sleep(LOOK_EVERY_S)
        looks.append(look_at(run, observer, foreign))
    if observer:
        cores = (cpu_s(observer) - before_s) / (time.monotonic() - start)
        print(f"the observer used {cores:.1%} of a CPU")
    else:
        print("the observer was not found")
    return looks


def judge(looks: list[Look], processes: int) -> bool:
    files = len(looks[-1].ages_s)
    ages_s = [age_s for look in looks for age_s in look.ages_s] or [float("inf")]
    peak = max(looks, key=lambda look: look.own_mb + look.shared_mb)
    peak_mb = peak.own_mb + peak.shared_mb
    met = [files >= processes, max(ages_s) <= TARGET_AGE_S, peak_mb <= TARGET_MB]
    print(
        f"files while it ran: {files}; target {processes} {verdict(met[0])}\n"
        f"age of a file's last write: median {statistics.median(ages_s):.2f} s,"
        f" worst {max(ages_s):.2f} s; target {TARGET_AGE_S} s {verdict(met[1])}\n"
        f"peak memory: {peak_mb:.0f} MB ({peak.own_mb:.0f} its own, {peak.shared_mb:.0f} shared);"
        f" target {TARGET_MB} MB {verdict(met[2])}"
    )
    return all(met)


def judge_report(lagline: Path, run: Path, steps: int) -> bool:
    report = report_of(lagline, run)
    counted: int = sum(row["count"] for row in report["calls"] if row["name"] == "step")
    print(f"steps in the report: {counted}; target {steps} {verdict(counted == steps)}")
    for source in report["sources"]:
        if source["name"] in ("observer", "shared-memory", "sampling", "switches"):
            print(f"{source['name']}: {source['reason'] or 'active'}")
    return counted == steps


def main() -> int:
    parser = parser_for(__doc__)
    parser.add_argument("--processes", type=int, default=256)
    parser.add_argument("--seconds", type=float, default=15)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        run, worker, foreign = folder / "run", build(folder, HERE / "worker.c"), shared_files()
        workers = ["sh", "-c", SCRIPT, "sh", str(options.processes), worker]
        command = [options.lagline, "run", "-q", "-o", run, "--", *workers]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, text=True) as job:
            assert job.stdout is not None
            if any(job.stdout.readline() != "ready\n" for _ in range(options.processes)):
                raise SystemExit("a worker did not start")
            looks = watch(run, foreign, options.seconds)
            ending = time.monotonic()
            steps = sum(int(line) for line in job.communicate()[0].split())
        print(f"the job ended {time.monotonic() - ending:.2f} s after it was told to")
        met = [judge(looks, options.processes), judge_report(options.lagline, run, steps)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
