"""Real programs on one core, each prepared in a folder to run for roughly a given time."""

import argparse
import shutil
from pathlib import Path

from harness import LAGLINE, ROOT, Word, output_of

NAMES = ("lmp", "gmx", "pw.x")
NEEDS = """Needs Debian's lammps, gromacs and quantum-espresso-data, and conda-forge's qe: give its
pw.x with --pw."""

WATER_TOPOLOGY = """#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
water
[ molecules ]
"""
WATER_SETTINGS = """integrator = md
dt = 0.001
nsteps = -1
coulombtype = PME
tcoupl = v-rescale
tc-grps = System
tau-t = 0.1
ref-t = 300
"""


def parse_options(description: str | None, seconds: float) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=f"{description} {NEEDS}")
    parser.add_argument("names", nargs="*", metavar="PROGRAM", help=f"of: {', '.join(NAMES)}")
    parser.add_argument("--lagline", type=lambda path: Path(path).resolve(), default=LAGLINE)
    parser.add_argument("--pw", default=shutil.which("pw.x") or "pw.x")
    parser.add_argument("--seconds", type=float, default=seconds)
    options = parser.parse_args()
    for name in set(options.names) - set(NAMES):
        parser.error(f"no program '{name}'; choose from {', '.join(NAMES)}")
    options.names = options.names or NAMES
    return options


def prepare_water(folder: Path, gmx: str, side_nm: int) -> None:
    (folder / "topol.top").write_text(WATER_TOPOLOGY)
    (folder / "grompp.mdp").write_text(WATER_SETTINGS)
    output_of(folder, gmx, "solvate", "-cs", "-box", side_nm, "-o", "conf.gro", "-p", "topol.top")
    output_of(folder, gmx, "grompp", "-maxwarn", 2)


def prepare(name: str, folder: Path, options: argparse.Namespace) -> list[Word]:
    """Returns the command."""
    seconds: float = options.seconds
    if name == "lmp":
        melt = ROOT / "bench/lammps/in.melt"
        return ["lmp", "-in", melt, "-var", "steps", int(70 * seconds), "-log", "none"]
    if name == "gmx":
        prepare_water(folder, "gmx", 4)
        return ["gmx", "mdrun", "-nt", 1, "-pin", "off", "-nsteps", int(150 * seconds)]
    silicon = (ROOT / "bench/accuracy/si.in").read_text()
    # The number of k-points grows with the cube of this, and the time with it.
    side = round(10 * (seconds / 10) ** (1 / 3))
    (folder / "si.in").write_text(silicon.replace("8 8 8", f"{side} {side} {side}"))
    return [options.pw, "-in", "si.in"]
