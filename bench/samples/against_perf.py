"""Do Lagline's stacks agree with those of `perf --call-graph dwarf`? Both sample the same run.

Usage: python3 -m samples.against_perf [PROGRAM...], from bench/. Needs linux-perf. Debug files in
its cache, ~/.debug, can keep it from unwinding out of libc.
"""

import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from harness import Word, output_of, report_of

from samples.programs import parse_options, prepare

COMPARED = 20
TARGET_POINTS = 3
PERF_HZ = 199
# How often a run may fail for a call that perf has merely happened to miss.
FALSE_ALARMS = 0.01
# The two pick different aliases there.
SYSTEM = re.compile(r"libc\.|libm\.|ld-linux|liblagline|\[")

# Shares of all time by stack, outermost first.
Profile = dict[tuple[str, ...], float]


def plain(symbol: str) -> str:
    """As Lagline writes it, and without the template arguments that demanglers spell apart."""
    symbol = re.sub(r"^__(\w+)_MOD_", r"\1::", symbol.replace("(anonymous namespace)", "{}"))
    # libgfortran's symbols have a prefix that its debug information lacks.
    return re.split(r"[.@<(]", re.sub(r"^_gfortrani?_", "", symbol))[0]


def normalised(times: dict[tuple[str, ...], float]) -> Profile:
    return {stack: time / sum(times.values()) for stack, time in times.items()}


def perf_profile(folder: Path, program: str) -> tuple[Profile, int]:
    fields = ["-i", "perf.data", "--no-inline", "--max-stack", "256", "-F", "comm,ip,sym,dso"]
    counts: dict[tuple[str, ...], float] = defaultdict(float)
    for sample in output_of(folder, "perf", "script", *fields).strip().split("\n\n"):
        command, *lines = sample.splitlines()
        if command.strip() != program:
            continue
        frames = (re.fullmatch(r"\s*\w+ (.*) \((.*)\)", line) for line in reversed(lines))
        named = (frame for frame in frames if frame and frame[1] != "[unknown]")
        counts[tuple(plain(f[1]) for f in named if not SYSTEM.match(Path(f[2]).name))] += 1
    return normalised(counts), int(sum(counts.values()))


def lagline_profile(lagline: Path, run: Path) -> Profile:
    """Time on a core, as perf has no other."""
    times: dict[tuple[str, ...], float] = defaultdict(float)
    path: list[str] = []
    for row in report_of(lagline, run, "--tree", "--idle-threads")["tree"]:
        function, module, depth = row["function"], row["module"], row["depth"]
        is_named = module and not SYSTEM.match(module) and not function.startswith(module)
        path[depth:] = [plain(function) if is_named and not row["inlined"] else ""]
        if not function.startswith("(asleep"):
            times[tuple(filter(None, path))] += row["self_s"]
    return normalised(times)


def inclusive(profile: Profile) -> dict[str, float]:
    shares: dict[str, float] = defaultdict(float)
    for stack, share in profile.items():
        # Lagline leaves out what comes before main.
        for function in set(stack) - {"_start"}:
            shares[function] += share
    return shares


def calls(profile: Profile) -> dict[tuple[str, str], float]:
    shares: dict[tuple[str, str], float] = defaultdict(float)
    for stack, share in profile.items():
        for pair in set(zip(stack, stack[1:])):
            shares[pair] += share
    return shares


def compare(ours: Profile, theirs: Profile, samples: int, perf_samples: int) -> bool:
    own, perfs = inclusive(ours), inclusive(theirs)
    largest = sorted({*own, *perfs}, key=lambda name: -max(own[name], perfs[name]))[:COMPARED]
    print("  Lagline    perf")
    for name in largest:
        print(f"  {own[name]:7.1%} {perfs[name]:7.1%}  {name[:70]}")
    worst = max(100 * abs(own[name] - perfs[name]) for name in largest)
    own_calls, perf_calls = calls(ours), calls(theirs)
    unseen = {pair: share for pair, share in own_calls.items() if pair not in perf_calls and share}
    # The chance that any one sample of a true call is Lagline's.
    part = samples / (samples + perf_samples)
    least = FALSE_ALARMS / len(own_calls)
    sure = [pair for pair, share in unseen.items() if part ** (share * samples) < least]
    for caller, callee in sorted(unseen, key=lambda pair: -unseen[pair])[:5]:
        print(f"  perf never saw {caller} call {callee}: {unseen[caller, callee]:.2%}")
    print(
        f"  largest difference {worst:.1f} points; target {TARGET_POINTS}\n"
        f"  of {len(own_calls)} calls perf never saw {len(unseen)}:"
        f" {sum(callee in largest for _, callee in unseen)} of these functions,"
        f" {len(sure)} too large for chance"
    )
    return worst <= TARGET_POINTS and not sure


def main() -> int:
    options = parse_options(__doc__, seconds=40)
    agree = []
    for name in options.names:
        with tempfile.TemporaryDirectory() as place:
            folder, run = Path(place), Path(place, "run")
            perf: list[Word] = ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", PERF_HZ]
            lagline = [options.lagline, "run", "-q", "-o", run, "--"]
            command = prepare(name, folder, options)
            output_of(
                folder,
                *perf,
                "--call-graph",
                "dwarf,65528",
                "-m",
                "8M",
                "-o",
                "perf.data",
                *lagline,
                *command,
            )
            theirs, perf_samples = perf_profile(folder, name)
            sampling = report_of(options.lagline, run)["sampling"]
            print(
                f"{name}: {sampling['time_s']:.0f} s; {sampling['samples']} samples against"
                f" {perf_samples}; {sampling['cut_s'] / sampling['time_s']:.1%} cut"
            )
            ours = lagline_profile(options.lagline, run)
            agree.append(compare(ours, theirs, sampling["samples"], perf_samples))
    return 0 if all(agree) else 1


if __name__ == "__main__":
    sys.exit(main())
