"""Runs Debian's MPI programs with and without Lagline, and compares their results.

Usage: python3 -m mpi.real_programs [PART...], from bench/.
For lmp and pw.x, the call counts are also compared with EZTrace's. Needs the packages lammps, hpcc,
quantum-espresso, quantum-espresso-data, scalapack-mpi-test, python3-mpi4py, eztrace and otf2-tools.
"""

import re
import shutil
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from harness import MPIS, Word, mpi_calls, mpirun, output_of, parse_arguments, report_of

LAMMPS_INPUT = """
lattice fcc 0.8442
region box block 0 8 0 8 0 8
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 1.44 87287 loop geom
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0 2.5
fix 1 all nve
thermo 50
run 200
"""

SILICON_INPUT = """
&control
  pseudo_dir = '/usr/share/espresso/pseudo', disk_io = 'none'
/
&system
  ibrav = 2, celldm(1) = 10.2, nat = 2, ntyp = 1, ecutwfc = 16
/
&electrons
/
ATOMIC_SPECIES
Si 28.086 Si.pz-vbc.UPF
ATOMIC_POSITIONS alat
Si 0.00 0.00 0.00
Si 0.25 0.25 0.25
K_POINTS automatic
2 2 2 1 1 1
"""


@dataclass
class Program:
    mpi: str
    command: list[Word]
    # Matches the lines that hold its results.
    results: str
    inputs: dict[str, str] = field(default_factory=dict)
    result_file: str = ""
    # Its calls are the same in every run.
    repeats_its_calls: bool = False


def hpcc() -> Program:
    lines = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text().splitlines()
    settings = [re.sub(r"^\d+(\s+Ps)", r"1\1", line) for line in lines]
    results = r"^(Success|HPL_RnormI|PTRANS_residual|MPIFFT_maxErr|MPIRandomAccess_Errors)=.*"
    return Program(
        "openmpi", ["hpcc"], results, {"hpccinf.txt": "\n".join(settings)}, "hpccoutf.txt"
    )


def scalapack(mpi: str, test: str, data: str) -> Program:
    tests = next(Path("/usr/lib").glob(f"*/scalapack/{mpi}-tests"))
    return Program(mpi, [tests / test], r"^ +\d+ tests .*", {data: (tests / data).read_text()})


def programs(part: str) -> list[Program]:
    if part == "lmp":
        command: list[Word] = ["lmp", "-in", "in.lj"]
        return [Program("openmpi", command, r"^ +\d+ +\d.*", {"in.lj": LAMMPS_INPUT}, "", True)]
    if part == "pw.x":
        command = ["pw.x", "-in", "si.in"]
        return [
            Program("openmpi", command, r".*total energy +=.*", {"si.in": SILICON_INPUT}, "", True)
        ]
    if part == "mpi4py":
        command = ["/usr/bin/python3", "-m", "mpi4py.bench", "ringtest", "-l", "1000"]
        return [Program("openmpi", command, r"\(2 processes.*")]
    if part == "scalapack":
        tests = {"xdlu": "LU.dat", "xdqr": "QR.dat", "xzllt": "LLT.dat"}
        return [scalapack(mpi, test, data) for mpi in MPIS for test, data in tests.items()]
    return [hpcc()]


def results_of(program: Program, folder: Path, tool: list[Word]) -> list[str]:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for name, text in program.inputs.items():
        (folder / name).write_text(text)
    printed = output_of(folder, *mpirun(program.mpi, 2), *tool, *program.command)
    text = (folder / program.result_file).read_text() if program.result_file else printed
    return [match[0] for match in re.finditer(program.results, text, re.MULTILINE)]


def eztrace_counts(program: Program, folder: Path) -> Counter[str]:
    results_of(program, folder, ["eztrace", "-t", program.mpi])
    events = output_of(folder, "otf2-print", next(folder.glob("*/*.otf2")))
    names = re.findall(r'^ENTER .*Region: "(mpi_\w+?)_?"', events, re.MULTILINE | re.IGNORECASE)
    return Counter(name.lower() for name in names)


def check(lagline: Path, program: Program, folder: Path) -> bool:
    usual = results_of(program, folder, [])
    same = bool(usual) and usual == results_of(program, folder, [lagline, "run", "-o", "run", "--"])
    report = report_of(lagline, folder / "run")
    counts: Counter[str] = Counter()
    for row in mpi_calls(report):
        counts[row["name"].lower()] += row["count"]
    good = same and report["complete"] and len(report["ranks"]) == 2
    name = Path(str(program.command[0])).name
    print(f"{name} on {program.mpi}: {counts.total()} calls, {'ok' if good else 'WRONG'}")
    if program.repeats_its_calls:
        theirs = eztrace_counts(program, folder)
        if name == "pw.x":
            # EZTrace wraps this one in C only, so it sees the calls of BLACS and not those of pw.x.
            del theirs["mpi_comm_free"]
        differing = {name: (counts[name], n) for name, n in theirs.items() if counts[name] != n}
        print(f"  EZTrace has {theirs.total()} calls of {len(theirs)} functions")
        print(f"  counts that differ (ours, theirs): {differing}")
        good = good and bool(theirs) and not differing
    return bool(good)


def main() -> int:
    lagline, parts = parse_arguments(__doc__, ["lmp", "hpcc", "pw.x", "mpi4py", "scalapack"])
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder) / "work"
        verdicts = [check(lagline, program, work) for part in parts for program in programs(part)]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
