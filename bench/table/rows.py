"""What the table measures: its rows, and the runs that they come from."""

from dataclasses import dataclass, field
from enum import Enum


class Kind(Enum):
    CALLS = "a program times its own cases"
    START = "a program that does next to nothing is timed from outside"
    SOAK = "the same, for one that makes many calls"


@dataclass(frozen=True)
class Workload:
    kind: Kind
    program: str
    # What a tool must be able to record: mpi, kokkos, io or threads.
    domain: str
    mpi: str = ""
    ranks: int = 1
    threads: int = 1


@dataclass(frozen=True)
class Row:
    key: str
    title: str
    workload: Workload
    # The program's name for it, or the part of a process's figures.
    case: str
    # How often a step makes each call that a tool must count. In a name, * stands for any text.
    calls: dict[str, int] = field(default_factory=dict, compare=False)
    # A step's time is divided by this.
    parts: int = 1
    unit: str = "ns"
    # Whether the peers and --trace are run too.
    compared: bool = False
    # What a tool adds is found against a run without it, not within the run.
    across_runs: bool = False
    # The figure is a tool's own, and the bare program has none.
    absolute: bool = False
    # The most that Lagline's default may add.
    target: float | None = None


def mpi_rows(mpi: str, title: str, fortran: bool = False) -> list[Row]:
    program = f"{mpi}-fortran" if fortran else mpi
    one, two = (Workload(Kind.CALLS, program, "mpi", mpi, ranks) for ranks in (1, 2))
    first = program == "openmpi"

    def row(case: str, name: str, *functions: str, poll: bool = False, peers: bool = False) -> Row:
        return Row(
            f"{'mpi' if first else program}.{case}",
            f"{title}{name}",
            one,
            case,
            {f"MPI_{function}": 1 for function in functions},
            parts=len(functions),
            compared=first and peers,
            target=5 if poll else None,
        )

    rows = [
        row("allreduce", "`MPI_Allreduce`", "Allreduce", peers=True),
        row("nonblocking", "`MPI_Irecv`, `Send`, `Wait`", "Irecv", "Send", "Wait", peers=True),
        row("test", "empty `MPI_Test`", "Test", poll=True, peers=True),
    ]
    if not fortran:
        calls = {"MPI_Send": 2, "MPI_Recv": 2}
        key = f"{'mpi' if first else program}.ping-pong"
        name = f"{title}ping-pong, a round trip"
        rows.append(Row(key, name, two, "ping-pong", calls, compared=first, target=100))
    if first:
        rows += [
            row("rank", "`MPI_Comm_rank`", "Comm_rank"),
            row("sendrecv", "`MPI_Sendrecv`", "Sendrecv"),
            row("iprobe", "empty `MPI_Iprobe`", "Iprobe", poll=True),
            row("testany", "empty `MPI_Testany` of 4", "Testany", poll=True),
        ]
    return rows


def kokkos_rows() -> list[Row]:
    workload = Workload(Kind.CALLS, "kokkos", "kokkos")
    return [
        Row(f"kokkos.{case}", title, workload, case, {label: 1}, compared=True, target=60)
        for case, title, label in (
            ("kernel", "empty kernel", "empty"),
            ("labels", "50 long labels in turn", "Solver::Level::smooth_*"),
        )
    ]


def io_rows() -> list[Row]:
    def row(case: str, title: str, *functions: str, peers: bool = False, parts: int = 1) -> Row:
        workload = Workload(Kind.CALLS, "io", "io")
        calls = dict.fromkeys(functions, 1)
        target = None if case == "first-open" else 60
        return Row(f"io.{case}", title, workload, case, calls, parts, compared=peers, target=target)

    return [
        row("read", "`read`, 64 bytes", "read", peers=True),
        row("write", "`write`, 64 bytes", "write", peers=True),
        row("open", "`open`, `close`", "open", "close", peers=True, parts=2),
        row("first-open", "the same, a new path", "open", "close", parts=2),
        row("proc", "the same, in `/proc`", parts=2),
        row("lseek", "`lseek`", "lseek"),
        row("access", "`access`", "access"),
        row("no-file", "`write`, not to a file"),
        row("fwrite", "buffered `fwrite`", "fwrite"),
        row("fprintf", "buffered `fprintf`", "fprintf"),
    ]


def thread_rows() -> list[Row]:
    def row(compiler: str, case: str, title: str, calls: dict[str, int], threads: int) -> Row:
        workload = Workload(Kind.CALLS, f"{compiler}-threads", "threads", threads=threads)
        return Row(f"threads.{compiler}-{case}", title, workload, case, calls, across_runs=True)

    rows = []
    for compiler, name in (("gcc", "GCC"), ("clang", "Clang")):
        rows += [
            row(compiler, "region", f"{name}: parallel region of 2", {"parallel *regions*": 1}, 2),
            row(
                compiler,
                "region-alone",
                f"{name}: parallel region of 1",
                {"parallel *regions*": 1},
                1,
            ),
            row(compiler, "barrier", f"{name}: barrier of 2", {"omp barrier": 2}, 2),
            row(compiler, "task", f"{name}: task, 1 thread", {}, 1),
        ]
    barrier = "pthread_barrier_wait"
    return [*rows, row("gcc", "posix-barrier", f"`{barrier}` of 1", {barrier: 1}, 1)]


SOAK_CALLS = dict.fromkeys(("MPI_Irecv", "MPI_Send", "MPI_Wait", "MPI_Allreduce"), 1)


def start_rows() -> list[Row]:
    rows = []
    for name, title, workload, calls in (
        ("plain", "no MPI", Workload(Kind.START, "empty", "io"), {"write": 1}),
        ("mpi", "one rank", Workload(Kind.START, "openmpi", "mpi", "openmpi"), SOAK_CALLS),
    ):
        for case, part, target in (
            ("process", "the process", 20),
            ("command", "the command", None),
        ):
            key, text = f"start.{name}-{case}", f"{title}: {part}"
            rows.append(Row(key, text, workload, case, calls, 1, "ms", True, True, target=target))
    return rows


def soak_rows() -> list[Row]:
    def row(case: str, title: str, unit: str, absolute: bool = False) -> Row:
        workload = Workload(Kind.SOAK, "openmpi", "mpi", "openmpi")
        return Row(
            f"soak.{case}", title, workload, case, SOAK_CALLS, 1, unit, True, not absolute, absolute
        )

    return [
        row("cpu", "the process's CPU time", "ms"),
        row("memory", "peak memory", "MB"),
        row("size", "output", "bytes a call", absolute=True),
        row("analysis", "analysis", "M calls a CPU s", absolute=True),
    ]


SECTIONS = {
    "Open MPI, ns a call": mpi_rows("openmpi", ""),
    "Other MPIs and languages, ns a call": [
        *mpi_rows("mpich", "MPICH: "),
        *mpi_rows("openmpi", "Fortran: ", fortran=True),
        *mpi_rows("mpich", "MPICH, Fortran: ", fortran=True),
    ],
    "Kokkos, ns a kernel": kokkos_rows(),
    "Files, ns a call": io_rows(),
    "Threads, ns": thread_rows(),
    "Start-up and exit, ms": start_rows(),
    "A run of {calls:,} MPI calls": soak_rows(),
}
ROWS = [row for rows in SECTIONS.values() for row in rows]
