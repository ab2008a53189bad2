"""Pairs that were written after the findings, so that no finding can have been fitted to them.

They are counted apart. Add them here as in catalogue.py, with their files in programs/.
"""

from mistakes.pair import Pair

# Without these each training step faults its tensors in again, which would be a second mistake.
KEEP_HEAP = "env MALLOC_TRIM_THRESHOLD_=268435456 MALLOC_MMAP_THRESHOLD_=33554432"

# A procedure that is named as a place must keep a frame of its own.
FORTRAN = "-O2 -g -fno-inline"
BEADS = "{mpirun} -n 2 lmp -log none -in {programs}/in.beads"
MDRUN = "{mpirun} -n 2 gmx_mpi mdrun -s {inputs}/topol.tpr -notunepme -noconfout -nsteps 220"


def compiled_cpp(name: str) -> str:
    """The command that builds programs/NAME.cpp as {inputs}/NAME."""
    return f"c++ -std=c++20 -O2 -g -pthread -o {name} {{programs}}/{name}.cpp"


PAIRS: list[Pair] = [
    Pair(
        "critical-histogram",
        setup=(f"gfortran {FORTRAN} -fopenmp -o pair_histogram {{programs}}/pair_histogram.f90",),
        slow="env OMP_NUM_THREADS=2 {inputs}/pair_histogram slow",
        fixed="env OMP_NUM_THREADS=2 {inputs}/pair_histogram fixed",
        kinds=("lock",),
        places=("count_distances",),
    ),
    Pair(
        "difflib-threads",
        slow="{python} {programs}/revisions.py slow",
        fixed="{python} {programs}/revisions.py fixed",
        kinds=("gil",),
        places=("compare_revisions", "find_longest_match"),
        source="https://github.com/hedronvision/bazel-compile-commands-extractor/pull/250",
    ),
    Pair(
        "json-lists",
        slow="{python} {programs}/outlines.py slow",
        fixed="{python} {programs}/outlines.py fixed",
        kinds=("gc",),
        places=("decode_layer", "raw_decode"),
        source="https://github.com/dask/distributed/pull/4847",
    ),
    # The place is the code that touches the pages again.
    Pair(
        "trim-each-query",
        setup=(compiled_cpp("range_queries"),),
        slow="{inputs}/range_queries slow",
        fixed="{inputs}/range_queries fixed",
        kinds=("page-faults",),
        places=("select_rows",),
        source="https://github.com/amule-org/amule/pull/1156",
    ),
    Pair(
        "close-every-descriptor",
        setup=(compiled_cpp("isolated_cases"),),
        slow="{inputs}/isolated_cases slow",
        fixed="{inputs}/isolated_cases fixed",
        kinds=("kernel",),
        places=("close_inherited",),
        source="https://github.com/saleyn/erlexec/issues/150",
    ),
    # At every fourth step, one rank gathers all atoms and writes them.
    Pair(
        "lammps-restarts",
        slow=f"{BEADS} -var restart_every 4",
        fixed=f"{BEADS} -var restart_every 200",
        kinds=("io",),
        places=("WriteRestart::", "Output::write"),
    ),
    Pair(
        "polled-commands",
        slow="{python} {programs}/stages.py slow",
        fixed="{python} {programs}/stages.py fixed",
        kinds=("sleep",),
        places=("run_stage",),
        source="https://github.com/pinterest/teletraan/pull/943",
    ),
    # The place is the loop that waits, or the worker's code that it waits for.
    Pair(
        "torch-compressed-volume",
        setup=("{python} {programs}/make_scan.py",),
        slow=f"{KEEP_HEAP} {{python}} {{programs}}/scan_slices.py slow {{inputs}}",
        fixed=f"{KEEP_HEAP} {{python}} {{programs}}/scan_slices.py fixed {{inputs}}",
        kinds=("input",),
        places=("fit_slices", "open_volume"),
        source="https://github.com/MIC-DKFZ/nnUNet/issues/566",
    ),
    Pair(
        "torch-inherited-binding",
        slow=f"{KEEP_HEAP} OMP_PROC_BIND=true {{python}} {{programs}}/seed_sweep.py slow",
        fixed=f"{KEEP_HEAP} OMP_PROC_BIND=true {{python}} {{programs}}/seed_sweep.py fixed",
        kinds=("placement",),
        source="https://github.com/pytorch/pytorch/issues/91989",
    ),
    Pair(
        "staggered-refresh",
        setup=(f"mpif90.openmpi {FORTRAN} -o tables {{programs}}/staggered_tables.f90",),
        slow="{mpirun} -n 2 {inputs}/tables slow",
        fixed="{mpirun} -n 2 {inputs}/tables fixed",
        kinds=("stragglers",),
        places=("refresh_table",),
    ),
    # One of two ranks is set aside for PME, which is a small part of the work.
    Pair(
        "gromacs-pme-rank",
        setup=(
            "cp {programs}/water.top topol.top",
            "gmx solvate -cs -box 4 -o conf.gro -p topol.top",
            "gmx grompp -f {programs}/long_cutoff.mdp -maxwarn 2",
        ),
        slow=f"{MDRUN} -npme 1",
        fixed=f"{MDRUN} -npme 0",
        kinds=("imbalance",),
        places=("nbnxm_kernel", "dispatchNonbondedKernel", "do_force"),
    ),
    Pair(
        "popular-pages",
        setup=(compiled_cpp("page_rank"),),
        slow="{inputs}/page_rank slow",
        fixed="{inputs}/page_rank fixed",
        kinds=("thread-imbalance",),
        places=("gather_ranks",),
    ),
]
