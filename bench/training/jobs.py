"""Runs the programs, and keeps what they printed beside their runs."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness import ENVIRONMENT

PROGRAMS = Path(__file__).resolve().parent / "programs"


def command_for(job: str, ranks: int) -> list[str]:
    """Each rank gets RANK and WORLD_SIZE from a shell: torchrun takes seconds to start."""
    program = f"{sys.executable} {PROGRAMS}/{job}"
    if ranks == 1:
        return program.split()
    port = 20000 + int.from_bytes(os.urandom(2), "little") % 10000
    variables = f"MASTER_ADDR=127.0.0.1 MASTER_PORT={port} WORLD_SIZE={ranks}"
    return [
        "sh",
        "-c",
        "".join(f"{variables} RANK={i} {program} & " for i in range(ranks)) + "wait",
    ]


def output_of(job: str, ranks: int, run: Path, lagline: str | None) -> str:
    """A job that has been run before is not run again. Without `lagline` it runs bare."""
    printed = run.with_name(run.name + ".out")
    if not printed.exists():
        prefix = [lagline, "run", "--quiet", "-o", str(run), "--"] if lagline else []
        with tempfile.TemporaryDirectory(prefix="torchinductor_") as cache:
            settings = {
                "TORCHINDUCTOR_CACHE_DIR": cache,
                "TORCH_FR_BUFFER_SIZE": "100000",
            }
            result = subprocess.run(
                prefix + command_for(job, ranks),
                env={**ENVIRONMENT, **settings},
                text=True,
                capture_output=True,
                timeout=120,
            )
        if "loop_s" not in result.stdout:
            raise RuntimeError(f"{job} failed:\n{result.stderr[-2000:]}")
        printed.write_text(result.stdout)
    return printed.read_text()


def field_of(output: str, name: str) -> str:
    found = re.search(rf"{name} ({{.*}}|\S+)", output)
    return found[1] if found else ""


def report_of(lagline: str, run: Path) -> Any:
    return json.loads(subprocess.check_output([lagline, "report", str(run), "--json"]))


def losses_of(report: Any) -> list[Any]:
    return sorted(report["incidents"] + report["findings"], key=lambda loss: -float(loss["lost_s"]))
