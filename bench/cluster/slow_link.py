"""Slows one host's link in a job on four staged hosts, and scores what Lagline says of it.

Usage: python3 -m cluster.slow_link FOLDER, from bench/, as root.

The slowed host's own count of bytes sent gives the job's pace, and so the true cost.
"""

import argparse
import itertools
import json
import random
import shlex
import shutil
from pathlib import Path
from typing import Any, NamedTuple

from harness import LAGLINE, MPIS, ROOT, output_of, report_of

HOSTS = ["node1", "node2", "node3", "node4"]
CLOCKS = ["true", "+2.5 x1.002", "-3600 x0.999", "-0.04 x1.0005"]
PROGRAMS = ["halo", "polled", "collective", "pipeline", "lmp"]
# The link's rate is the host's usual traffic divided by this.
FACTORS = [0, 3, 10]
RUN_S = 8.5

SCRIPT = """
export OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=eth0 OMPI_MCA_oob_tcp_if_include=eth0
export OMPI_MCA_mpi_yield_when_idle=1 HYDRA_IFACE=eth0 UCX_TLS=self,tcp
sent() {{
  ssh {host} cat /proc/net/dev | awk -v now=$(date +%s.%N) '/eth0/ {{ print now, $10 }}' >>sent
}}
# Over TCP, MPICH 4.0 often hangs in MPI_Finalize, with or without Lagline.
{lagline} run -q -o run -- timeout {limit_s} {job} &
sleep 2; sent; sleep 1.5; sent
if (({factor})); then
  rate=$(awk '{{ t = $1 - t; b = $2 - b }} END {{ printf "%d", 8 * b / t / {factor} }}' sent)
  ssh {host} tc qdisc add dev eth0 root tbf rate ${{rate}}bit burst 4k latency 2s
  sleep 2.5
  ssh {host} tc qdisc del dev eth0 root
  # What the limit still held is lost, and sending it again is part of the cost.
  sleep 1.5; sent
fi
wait $! || (($? == 124))
"""


class Case(NamedTuple):
    program: str
    mpi: str
    factor: int
    host: str


def make_cases(seed: int) -> list[Case]:
    chance = random.Random(seed)
    # A pipeline's last host sends nothing, and Debian's LAMMPS is built for Open MPI.
    return [
        Case(program, mpi, factor, chance.choice(HOSTS[:3] if program == "pipeline" else HOSTS))
        for program, mpi, factor in itertools.product(PROGRAMS, MPIS, FACTORS)
        if (program, mpi) != ("lmp", "mpich")
    ]


def record(case: Case, folder: Path, lagline: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    if case.program == "lmp":
        program = ["lmp", "-in", ROOT / "bench/accuracy/in.melt", "-var", "seconds", RUN_S]
    else:
        source = ROOT / "bench/accuracy/workload.c"
        output_of(folder, f"mpicc.{case.mpi}", "-O2", "-g", "-o", "workload", source, "-lm")
        program = [folder / "workload", case.program, "steady", RUN_S, "/run/local/steps"]
    launch = [f"mpirun.{case.mpi}", "-host", ",".join(HOSTS), "-bind-to", "none", "-n", len(HOSTS)]
    job = shlex.join(map(str, launch + program))
    script = SCRIPT.format(
        lagline=shlex.quote(str(lagline)), job=job, limit_s=RUN_S + 3, **case._asdict()
    )
    output_of(folder, ROOT / "scripts/stage-hosts", *CLOCKS, "--", "bash", "-ec", script)
    (folder / "case.json").write_text(json.dumps(case))


def ends_of_links(case: Case) -> set[str]:
    """The slowed host and those that it sends to."""
    place = HOSTS.index(case.host)
    if case.program == "collective":
        return set(HOSTS)
    if case.program == "pipeline":
        return set(HOSTS[max(place - 1, 0) :][: 3 if place else 2])
    # A ring, or LAMMPS's two by two.
    return set(HOSTS) - {HOSTS[place ^ 3 if case.program == "lmp" else place ^ 2]}


def judge(case: Case, folder: Path, report: Any) -> list[str]:
    """The true cost, the reported one, and a verdict."""
    found = [each for each in report["incidents"] if each["cause"] == "network"]
    if not case.factor:
        return ["", "", "false alarm" if found else "right"]
    (before, first), (start, second), (end, third) = [
        map(float, line.split()) for line in (folder / "sent").read_text().splitlines()
    ]
    true_s = end - start - (third - second) * (start - before) / (second - first)
    start, end = start - report["start_unix_s"], end - report["start_unix_s"]
    within = [each for each in found if each["start_s"] < end and start < each["end_s"]]
    hosts = {host for each in within for host in each["hosts"]}
    if not within:
        verdict = "missed"
    elif case.host not in hosts:
        verdict = "wrong hosts"
    else:
        verdict = "right" if hosts <= ends_of_links(case) else "right, among others"
    if within != found:
        verdict += ", and a false alarm"
    return [f"{true_s:.2f} s", f"{sum(each['lost_s'] for each in within):.2f} s", verdict]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="keeps the runs; those in it are not run again")
    parser.add_argument("--lagline", type=Path, default=LAGLINE)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    lagline = options.lagline.resolve()
    print("| program | MPI | slowed | host | true cost | reported | verdict |")
    print("|---|---|---|---|---|---|---|")
    for case in make_cases(options.seed):
        folder = options.folder.resolve() / "-".join(map(str, case))
        if not (folder / "case.json").exists():
            record(case, folder, lagline)
        cells = [*map(str, case), *judge(case, folder, report_of(lagline, folder / "run"))]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
