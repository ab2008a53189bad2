"""The other profilers, each as it is shipped and in its cheapest useful mode."""

import json
import re
import subprocess
from collections import Counter
from pathlib import Path

from harness import Word
from table.build import Unavailable, build, need
from table.rows import Workload
from table.tool import Attachment, Failed, Tool, execute


class BadUsage(Exception):
    """The user has asked for something that cannot be."""


def find_file(path: Path, name: str) -> Path:
    """`path` is an installation's prefix, the file's folder, or the file."""
    places = (path / folder / name for folder in ("lib", "lib64", "bin", "."))
    for file in (*places, path):
        if file.name == name and file.is_file():
            return file.resolve()
    if not path.exists():
        raise BadUsage(f"{path} does not exist")
    raise BadUsage(f"{path} holds no {name}; give the prefix that it was installed to")


def only_file(folder: Path, pattern: str) -> Path:
    files = list(folder.glob(pattern))
    if len(files) != 1:
        raise Failed(f"it wrote {len(files)} files named {pattern}, so it was not attached")
    return files[0]


def tally(pattern: str, text: str) -> Counter[str]:
    """Sums the groups `count` by `name`."""
    counts: Counter[str] = Counter()
    for match in re.finditer(pattern, text, re.MULTILINE):
        counts[match["name"]] += int(match["count"])
    return counts


def as_kokkos_tool(library: Path) -> dict[str, Word]:
    # Kokkos 3.4 knows only the second name.
    return {"KOKKOS_TOOLS_LIBS": library, "KOKKOS_PROFILE_LIBRARY": library}


class Peer(Tool):
    runs_every_row = False


class Missing(Peer):
    """Stands in the column of a tool that is not there."""

    def __init__(self, kind: type[Tool], reason: str) -> None:
        self.column, self.mode, self.domains = kind.column, kind.mode, kind.domains
        self.reason = reason

    def attach(self, workload: Workload) -> Attachment:
        raise Unavailable(self.reason)


class EZTrace(Peer):
    column, mode, domains = "EZTrace", "trace", ("mpi", "io")
    legend = "`eztrace -t openmpi` or `-t posixio`, read by `otf2-print --silent`"

    def __init__(self) -> None:
        need("otf2-print")
        said = subprocess.run([need("eztrace"), "--version"], capture_output=True, text=True)
        self.version = (said.stdout + said.stderr).split()[-1]

    def attach(self, workload: Workload) -> Attachment:
        return Attachment(inner=["eztrace", "-t", workload.mpi or "posixio"])

    def counts(self, folder: Path, printed: str, domain: str) -> Counter[str]:
        # The listing has hundreds of megabytes.
        count = """otf2-print "$0" 2>/dev/null |
            awk -F'"' '/^ENTER/ { n[$2]++ } END { for (name in n) print n[name], name }'"""
        text = execute(folder, "sh", "-c", count, only_file(folder, "*/*.otf2")).stdout
        return tally(r"^(?P<count>\d+) (?P<name>.*)", text)

    def analysis(self, folder: Path) -> list[Word]:
        return ["otf2-print", "--silent", only_file(folder, "*/*.otf2")]


class MpiP(Peer):
    column, domains = "mpiP", ("mpi",)

    def __init__(self, path: Path, mode: str) -> None:
        self.library, self.mode = find_file(path, "libmpiP.so"), mode
        self.legend = "as shipped" if mode == "profile" else "`MPIP=-k0`, with no call sites"

    def attach(self, workload: Workload) -> Attachment:
        options = {} if self.mode == "profile" else {"MPIP": "-k0"}
        return Attachment(variables={"LD_PRELOAD": self.library, **options})

    def counts(self, folder: Path, printed: str, domain: str) -> Counter[str]:
        text = only_file(folder, "*.mpiP").read_text()
        self.version = "".join(re.findall(r"^@ Version +: (\S+)", text, re.MULTILINE))
        times = text.partition("Callsite Time statistics")[2].partition("@---")[0]
        return tally(r"^(?P<name>\w+) +\d+ +\* +(?P<count>\d+)", times)

    def name_for(self, call: str) -> str:
        return call.removeprefix("MPI_")


class Caliper(Peer):
    column = "Caliper"
    domains: tuple[str, ...] = ("mpi", "kokkos", "io")
    LEGENDS = {
        "profile": "`runtime-report` (for files, the services `aggregate,event,io,recorder,timer`)",
        "cheapest": "`mpi-report`",
        "trace": "`event-trace`, read by `cali-query`",
    }
    ATTRIBUTES = {"mpi": "mpi.function", "kokkos": "region", "io": "io.region"}

    def __init__(self, path: Path, mode: str, cache: Path) -> None:
        self.library, self.query = find_file(path, "libcaliper.so"), find_file(path, "cali-query")
        self.mode, self.legend = mode, self.LEGENDS[mode]
        self.domains = ("mpi",) if mode == "cheapest" else self.domains
        self.version = self.library.name.partition(".so.")[2]
        self.starter = build("start_caliper.so", cache)

    def settings(self, domain: str) -> dict[str, Word]:
        if self.mode == "trace":
            return {"CALI_CONFIG": f"event-trace,trace.{domain}"}
        if self.mode == "cheapest":
            return {"CALI_CONFIG": "mpi-report,output=report.txt"}
        if domain == "io":
            # Its reports show I/O only within regions that the program has marked.
            return {"CALI_SERVICES_ENABLE": "aggregate,event,io,recorder,timer"}
        return {"CALI_CONFIG": f"runtime-report,profile.{domain},region.count,output=report.txt"}

    def attach(self, workload: Workload) -> Attachment:
        # The loader starts the last preloaded library first.
        preload: dict[str, Word] = {"LD_PRELOAD": f"{self.starter}:{self.library}"}
        loading = as_kokkos_tool(self.library) if workload.domain == "kokkos" else preload
        return Attachment(variables=loading | self.settings(workload.domain))

    def counts(self, folder: Path, printed: str, domain: str) -> Counter[str]:
        if self.mode == "trace" or domain == "io":
            count = "count()" if self.mode == "trace" else "sum(count)"
            text = execute(folder, *self.counting(folder, domain, count)).stdout
            return tally(r"^(?P<name>\S+) +(?P<count>\d+) *$", text)
        text = only_file(folder, "report.txt").read_text()
        if self.mode == "profile":
            return tally(r"^ *(?P<name>\S+) .* (?P<count>\d+) *$", text)
        # It gives the least and the most of any rank. Only the ping-pong has two, which are alike.
        counts = tally(r"^(?P<name>MPI_\w+) +(?P<count>\d+)", text)
        ranks = printed.count("@ process")
        return Counter({name: count * ranks for name, count in counts.items()})

    def counting(self, folder: Path, domain: str, count: str) -> list[Word]:
        files = sorted(folder.glob("*.cali"))
        if not files:
            raise Failed("it wrote no .cali file, so it was not attached")
        key = f"event.end#{self.ATTRIBUTES[domain]}"
        return [self.query, "-q", f"select {key},{count} group by {key} format table", *files]

    def name_for(self, call: str) -> str:
        return "metadata" if call in ("open", "close") else call

    def analysis(self, folder: Path) -> list[Word]:
        return self.counting(folder, "mpi", "count()")


class KokkosTools(Peer):
    column, domains = "kokkos-tools", ("kokkos",)

    def __init__(self, path: Path, mode: str) -> None:
        name = "space_time_stack" if mode == "profile" else "kernel_timer"
        self.library, self.mode = find_file(path, f"libkp_{name}.so"), mode
        self.legend = f"the {name.replace('_', ' ')}"

    def attach(self, workload: Workload) -> Attachment:
        variables = as_kokkos_tool(self.library)
        if self.mode == "profile":
            # Or it leaves the shortest kernels out of its report.
            return Attachment(variables=variables, arguments=["--kokkos-tools-args=0"])
        return Attachment(variables={**variables, "KOKKOS_TOOLS_TIMER_JSON": 1})

    def counts(self, folder: Path, printed: str, domain: str) -> Counter[str]:
        if self.mode == "profile":
            tree = printed.partition("BOTTOM-UP")[0]
            return tally(r"^\|-> .* (?P<count>\d+) (?P<name>\S+) \[for\]", tree)
        data = json.loads(only_file(folder, "*.json").read_text())["kokkos-kernel-data"]
        return Counter({row["kernel-name"]: row["call-count"] for row in data["kernel-perf-info"]})
