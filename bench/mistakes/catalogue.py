"""The mistakes, and what Lagline should say of each.

The work is sized so that on two cores of an AMD EPYC (Zen 5) a slow job takes 3 to 4 s, its fix at
least 1 s, and the gain is 30% or more. On shared cores the times swing by a third. What a pair
expects follows from its mistake, and never from what Lagline prints.
"""

from mistakes.pair import Pair, compiled

# Without this each training step faults its tensors in again, which would be a second mistake.
KEEP_HEAP = "env MALLOC_TRIM_THRESHOLD_=268435456 MALLOC_MMAP_THRESHOLD_=33554432"

LAMMPS = "{mpirun} -n 2 lmp -log none -in {programs}/in.liquid"
WATER = (
    "cp {programs}/water.top topol.top",
    "gmx solvate -cs -box 3 -o conf.gro -p topol.top",
    "gmx grompp -f {programs}/water.mdp -maxwarn 2",
)
MDRUN = "mdrun -s {inputs}/topol.tpr -pin off -notunepme -noconfout"
SILICON = "{pw_mpirun} -n 2 --bind-to none {pw} -nk 2 -in {programs}/silicon.in"

PAIRS = [
    Pair(
        "long-lock",
        setup=(compiled("best_match"),),
        slow="{inputs}/best_match slow",
        fixed="{inputs}/best_match fixed",
        kinds=("lock",),
        places=("edit_distance",),
    ),
    Pair(
        "shared-rand",
        setup=(compiled("option_price", "-fopenmp"),),
        slow="env OMP_NUM_THREADS=2 {inputs}/option_price slow",
        fixed="env OMP_NUM_THREADS=2 {inputs}/option_price fixed",
        kinds=("lock",),
        places=("simulate_path",),
        source="https://github.com/cavazos-lab/FinanceBench/issues/6",
    ),
    Pair(
        "snapshot-thread",
        slow="{python} {programs}/snapshots.py slow",
        fixed="{python} {programs}/snapshots.py fixed",
        kinds=("gil",),
        places=("encode_snapshot",),
        source="https://github.com/pytorch/pytorch/issues/147039",
    ),
    Pair(
        "collector-pauses",
        slow="{mpirun} -n 2 {python} {programs}/replay.py slow",
        fixed="{mpirun} -n 2 {python} {programs}/replay.py fixed",
        kinds=("gc",),
        places=("play_episode",),
        source="https://github.com/marin-community/marin/issues/9205",
    ),
    Pair(
        "torch-collect",
        slow=f"{KEEP_HEAP} {{python}} {{programs}}/tidy_training.py slow",
        fixed=f"{KEEP_HEAP} {{python}} {{programs}}/tidy_training.py fixed",
        kinds=("gc",),
        places=("release_memory",),
        source="https://github.com/huggingface/peft/pull/2894",
    ),
    # The fix tells glibc to keep the top of the heap.
    Pair(
        "trimmed-heap",
        setup=(compiled("tile_blur"),),
        slow="{inputs}/tile_blur",
        fixed="env MALLOC_TRIM_THRESHOLD_=268435456 {inputs}/tile_blur",
        kinds=("page-faults",),
        places=("blur_tile",),
        source="https://github.com/cloudflare/cf_benchmark/issues/2",
    ),
    # The report's cure, huge pages, is not in PyTorch 1.13. The fix reuses a tensor.
    Pair(
        "torch-large-tensors",
        slow="{python} {programs}/large_batches.py slow",
        fixed="{python} {programs}/large_batches.py fixed",
        kinds=("page-faults",),
        places=("adjust_images",),
        source="https://github.com/pytorch/pytorch/pull/93888",
    ),
    Pair(
        "clock-calls",
        setup=(compiled("time_limit"),),
        slow="{inputs}/time_limit slow",
        fixed="{inputs}/time_limit fixed",
        kinds=("kernel",),
        places=("is_out_of_time",),
        source="https://github.com/AMICI-dev/AMICI/pull/1988",
    ),
    # All atoms are written as text at every step.
    Pair(
        "lammps-dump",
        slow=f"{LAMMPS} -var steps 300 -var dump_every 1",
        fixed=f"{LAMMPS} -var steps 300 -var dump_every 300",
        kinds=("io",),
        places=("Dump::write", "DumpCustom::"),
    ),
    Pair(
        "commit-each-row",
        slow="{python} {programs}/results_table.py slow",
        fixed="{python} {programs}/results_table.py fixed",
        kinds=("io",),
        places=("store_row",),
        source="https://github.com/zeek/zeek/issues/1870",
    ),
    Pair(
        "byte-reads",
        setup=(
            compiled("file_list"),
            "sh -c 'seq -f /archive/survey/night-%07.0f/frame.fits 100000 > names'",
        ),
        slow="{inputs}/file_list slow {inputs}/names",
        fixed="{inputs}/file_list fixed {inputs}/names",
        kinds=("io",),
        places=("read_name",),
        source="https://github.com/RsyncProject/rsync/issues/267",
    ),
    Pair(
        "polling-pool",
        setup=(compiled("frame_pool"),),
        slow="{inputs}/frame_pool slow",
        fixed="{inputs}/frame_pool fixed",
        kinds=("sleep",),
        places=("await_frame",),
        source="https://github.com/kcenon/thread_system/issues/598",
    ),
    # Eight threads on two cores.
    Pair(
        "gromacs-threads",
        setup=WATER,
        slow=f"env OMP_NUM_THREADS=8 gmx {MDRUN} -nsteps 850 -ntmpi 1 -ntomp 8",
        fixed=f"env OMP_NUM_THREADS=2 gmx {MDRUN} -nsteps 850 -ntmpi 1 -ntomp 2",
        kinds=("placement",),
    ),
    # With one or two ranks, Open MPI binds each to one core, and its threads with it.
    Pair(
        "gromacs-bound",
        setup=WATER,
        slow=f"env OMP_NUM_THREADS=2 {{mpirun}} -n 1 gmx_mpi {MDRUN} -nsteps 850",
        fixed=f"env OMP_NUM_THREADS=2 {{mpirun}} -n 1 --bind-to none gmx_mpi {MDRUN} -nsteps 850",
        kinds=("placement",),
        source="https://github.com/open-mpi/ompi/issues/13009",
    ),
    # There is a rank for each core, and in each rank OpenBLAS has a thread for each core too.
    Pair(
        "espresso-threads",
        slow=f"env OPENBLAS_NUM_THREADS=2 {SILICON}",
        fixed=SILICON,
        kinds=("placement",),
        source="https://github.com/marvel-nccr/quantum-mobile/issues/187",
    ),
    Pair(
        "unused-imports",
        slow="{python} {programs}/toolbox.py slow",
        fixed="{python} {programs}/toolbox.py fixed",
        kinds=("start-up",),
        places=("load_backends",),
        source="https://github.com/opencis/opencis/issues/128",
    ),
    Pair(
        "serial-mesh",
        slow="{mpirun} -n 2 {python} {programs}/mesh.py slow",
        fixed="{mpirun} -n 2 {python} {programs}/mesh.py fixed",
        kinds=("start-up",),
        places=("find_neighbours",),
        left={"start-up": "each rank still builds its own part of the mesh before the first step"},
        source="https://github.com/illinois-ceesd/mirgecom/issues/202",
    ),
    Pair(
        "decayed-moments",
        setup=(compiled("dead_units", "-fno-math-errno"),),
        slow="{inputs}/dead_units slow",
        fixed="{inputs}/dead_units fixed",
        kinds=("denormals",),
        places=("adam_step",),
        source="https://github.com/chainer/chainer/issues/2554",
    ),
    # The place is the loop that waits, or the workers' code that it waits for.
    Pair(
        "torch-loader",
        slow=f"{KEEP_HEAP} {{python}} {{programs}}/short_epochs.py slow",
        fixed=f"{KEEP_HEAP} {{python}} {{programs}}/short_epochs.py fixed",
        kinds=("input",),
        places=("run_epoch", "parse_annotations"),
        source="https://github.com/visionml/pytracking/issues/374",
    ),
    # LAMMPS cuts the box across its longest side, so one rank gets the vacuum.
    Pair(
        "lammps-vacuum",
        slow=f"{LAMMPS} -var steps 550 -var vacuum 1",
        fixed=f"{LAMMPS} -var steps 550 -var vacuum 1 -var layers 1",
        kinds=("imbalance",),
        places=("PairLJCut::compute",),
        source="https://github.com/lammps/lammps/issues/3526",
    ),
    # The outer loop's passes grow with the square of its index.
    Pair(
        "triple-loop",
        setup=(compiled("three_body", "-fopenmp"),),
        slow="env OMP_NUM_THREADS=2 OMP_SCHEDULE=static {inputs}/three_body",
        fixed="env OMP_NUM_THREADS=2 OMP_SCHEDULE=dynamic {inputs}/three_body",
        kinds=("thread-imbalance",),
        places=("triple_energy",),
        source="https://github.com/dftd4/dftd4/pull/319",
    ),
    Pair(
        "sequence-lengths",
        setup=(compiled("answers", compiler="{mpicc}"),),
        slow="{mpirun} -n 2 {inputs}/answers slow",
        fixed="{mpirun} -n 2 {inputs}/answers fixed",
        kinds=("stragglers",),
        places=("attend",),
        source="https://github.com/Tencent-Hunyuan/UniRL/pull/45",
    ),
]
