"""Runs one case under Lagline, disturbs it, and keeps the run with its ground truth."""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path

import harness
from observer.common import open_mpi

from accuracy.plan import PATTERNS, WORK_S, Case

HERE = Path(__file__).resolve().parent
HPCC_INPUT = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
# Ranks spin, as they do on a cluster.
ENVIRONMENT = {**harness.ENVIRONMENT, "OMPI_MCA_mpi_yield_when_idle": "0"}


def cores_of(case: Case) -> list[int]:
    """Each rank's core. A master shares one."""
    cores = sorted(os.sched_getaffinity(0))[: case.ranks]
    if len(cores) < case.ranks:
        sys.exit(f"{case.ranks} ranks need as many cores, and there are {len(cores)}")
    return [cores[0], *cores] if case.program == "workers" else cores


def write_hpcc_input(folder: Path, ranks: int = 2) -> None:
    """Each rank has the same share of memory at any width."""
    lines = HPCC_INPUT.read_text().splitlines()
    lines[5] = f"{round(2000 * (ranks / 2) ** 0.5)} Ns"
    lines[10], lines[11] = "1 Ps", f"{ranks} Qs"
    (folder / "hpccinf.txt").write_text("\n".join(lines) + "\n")


def program_words(case: Case, folder: Path, build: Path, window: list[float]) -> list[str]:
    if case.program in PATTERNS:
        words = [build / "bench/accuracy/workload", case.program, case.habit, WORK_S, "steps"]
        extra = [*window, 1 + case.strength] if case.kind == "work" else []
        return [str(word) for word in words + extra]
    if case.program == "lmp":
        quiet = ["-log", "none", "-screen", "none"]
        return ["lmp", "-in", str(HERE / "in.melt"), "-var", "seconds", str(WORK_S), *quiet]
    write_hpcc_input(folder, case.ranks)
    return ["hpcc"]


def sleep_until(unix_s: float) -> None:
    time.sleep(max(0, unix_s - time.time()))


def hog(core: int, window: list[float], share: float, log: Path) -> None:
    """Takes a share of a core, in bursts of a few milliseconds, and logs its own CPU time."""
    os.sched_setaffinity(0, {core})
    sleep_until(window[0])
    began = time.process_time()
    while (now := time.time()) < window[1]:
        if time.process_time() - began > share * (now - window[0]) + 0.002:
            time.sleep(0.004)
    log.write_text(str(time.process_time() - began))


def slow_link(window: list[float], strength: float) -> None:
    """Limits the loopback device of this run's own network namespace."""

    def sent_bytes() -> int:
        line = next(line for line in Path("/proc/net/dev").read_text().split("\n") if "lo:" in line)
        return int(line.split(":")[1].split()[8])

    sleep_until(window[0] - 0.3)
    before = sent_bytes()
    sleep_until(window[0])
    bits_per_s = 8 * (sent_bytes() - before) / 0.3 / (1 + strength)
    shape = f"root tbf rate {bits_per_s:.0f}bit burst 4k latency 500ms"
    subprocess.run(f"tc qdisc add dev lo {shape}".split(), check=True)
    sleep_until(window[1])
    subprocess.run("tc qdisc del dev lo root".split(), check=True)


def launch_words(case: Case, build: Path, program: list[str]) -> list[str]:
    preload = f"LD_PRELOAD=$LD_PRELOAD:{build}/bench/accuracy/libdisturb.so"
    words = [open_mpi("mpirun"), "--oversubscribe", "--bind-to", "none"]
    for core in cores_of(case):
        words += ["-n", "1", "sh", "-c", f'exec taskset -c {core} env "{preload}" "$@"', "sh"]
        words += [*program, ":"]
    return words[:-1]


def run_case(case: Case, folder: Path, build: Path) -> None:
    began = time.time()
    window = [began + case.start_s, began + case.start_s + case.length_s]
    variables = {**ENVIRONMENT, "DISTURB_LOG": "clocks"}
    if case.kind in ("sleep", "faults", "spin"):
        variables["DISTURB"] = f"{case.kind} {case.rank} {window[0]} {window[1]} {case.share}"
    if case.kind == "link":
        variables["OMPI_MCA_btl"] = "self,tcp"
        subprocess.run("ip link set lo up mtu 1500".split(), check=True)
    program = program_words(case, folder, build, window)
    command = [str(build / "bin/lagline"), "run", "-o", "run", "--"]
    with (folder / "output").open("w") as output:
        job = subprocess.Popen(
            command + launch_words(case, build, program),
            cwd=folder,
            env=variables,
            stdout=output,
            stderr=output,
        )
    if case.kind == "hog":
        hog(cores_of(case)[case.rank], window, case.share, folder / "hog")
    if case.kind == "link":
        slow_link(window, case.strength)
    if job.wait() != 0:
        sys.exit(f"{case.name} failed; see {folder / 'output'}")
    (folder / "case.json").write_text(json.dumps({"case": asdict(case), "window": window}))


def record_case(case: Case, folder: Path, build: Path) -> None:
    """Runs the case in a process of its own, and a slow link in a network namespace of its own."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    isolation = ["unshare", "--net", "--map-root-user"] if case.kind == "link" else []
    child = [sys.executable, "-B", "-m", "accuracy.record", json.dumps(asdict(case))]
    subprocess.run([*isolation, *child, str(folder), str(build)], cwd=HERE.parent, check=True)


if __name__ == "__main__":
    run_case(Case(**json.loads(sys.argv[1])), Path(sys.argv[2]), Path(sys.argv[3]))
