"""Takes apart what ranks in lockstep lose, with one source switched off at a time.

Usage: python3 -m programs.lockstep_parts, from bench/. Two runs of one job differ by more than a
source costs, so each figure comes from within a run. *Calls* is what the usual step takes longer
than one that calls past the tool. *Pauses* is what the mean step takes longer than the usual one.
"""

import argparse
import tempfile
from pathlib import Path

from harness import LAGLINE, output_of

from programs.overhead import launcher_of, mean_with_interval
from programs.tools import PARTS, recording_words
from programs.workloads import lockstep


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lagline", type=lambda path: Path(path).resolve(), default=LAGLINE)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("--seconds", type=float, default=2.5)
    options = parser.parse_args()
    tools = ["nothing", *PARTS]
    calls: dict[str, list[float]] = {tool: [] for tool in tools}
    pauses: dict[str, list[float]] = {tool: [] for tool in tools}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        job = [
            *launcher_of(options.ranks),
            *lockstep(folder, options.ranks, options.seconds),
            "parts",
        ]
        for tool in tools * options.rounds:
            before = recording_words(tool, options.lagline) if tool in PARTS else []
            usual_s, mean_s, bare_s, bare_mean_s = map(
                float, output_of(folder, *before, *job).split()
            )
            calls[tool].append(usual_s / bare_s - 1)
            pauses[tool].append((mean_s + bare_mean_s) / (usual_s + bare_s) - 1)
    print("| tool | calls | pauses |\n|---|---|---|")
    for tool in tools:
        print(
            f"| {tool} | {mean_with_interval(calls[tool])} | {mean_with_interval(pauses[tool])} |"
        )


if __name__ == "__main__":
    main()
