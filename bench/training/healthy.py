"""Healthy jobs on two ranks: no incident of their own, the same loss, and PyTorch's own counts.

Usage: python3 -m training.healthy LAGLINE FOLDER [RUNS], from bench/. It needs a GPU.
"""

import ast
import sys
from pathlib import Path
from typing import Any

from training.jobs import field_of, output_of, report_of

RANKS = 2
CAUSES_OF_THE_MACHINE = {"preempted", "slow-core", "memory", "network", "gpu-throttled"}


def counts_agree(report: Any, output: str) -> bool:
    def plain(name: str) -> str:
        return name.lower().replace("_", "").replace(":", "").removesuffix("base")

    own: dict[str, int] = {}
    for name, count in ast.literal_eval(field_of(output, "collectives")).items():
        own[plain(name)] = own.get(plain(name), 0) + RANKS * count
    return own == {plain(row["operation"]): row["count"] for row in report["nccl"]}


def main() -> int:
    lagline, folder = sys.argv[1], Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    faults = 0
    for way in ("ddp", "fsdp"):
        job = f"train.py 60 own-record {way}"
        bare_loss = field_of(output_of(job, RANKS, folder / f"{way}-bare", None), "loss")
        for number in range(int(sys.argv[3]) if len(sys.argv) > 3 else 10):
            run = folder / f"{way}-{number}"
            output, report = output_of(job, RANKS, run, lagline), report_of(lagline, run)
            causes = [incident["cause"] for incident in report["incidents"]]
            checks = {
                "quiet": set(causes) <= CAUSES_OF_THE_MACHINE,
                "complete": report["complete"],
                "same loss": field_of(output, "loss") == bare_loss,
                "same counts": counts_agree(report, output),
            }
            faults += not all(checks.values())
            print(
                run.name, checks, causes, [each["kind"] for each in report["findings"]], flush=True
            )
    return 1 if faults else 0


sys.exit(main())
