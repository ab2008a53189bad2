#!/usr/bin/env python3
"""What Lagline and torch.profiler add to PyTorch training, on a real GPU.

Usage: overhead.py LAGLINE [--pairs N] [--only WORKLOAD:TOOL,...]

Separate PyTorch processes differ by tens of percent, so each figure comes from one process in which
phases with the tool on and off alternate. The tool "nothing" shows the method's own noise, and
"callbacks" what CUPTI takes to call a function that does nothing around each launch.
"""

import argparse
import contextlib
import ctypes
import functools
import json
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path

PHASE_S = 0.1
WARM_UP_S = 3.5
# Layers, width and batch size.
WORKLOADS = {"launch-bound": (16, 64, 32), "gpu-bound": (8, 4096, 4096)}
# The flags of `lagline run`, or None to run without it.
TOOLS: dict[str, list[str] | None] = {
    "nothing": None,
    "callbacks": None,
    "driver-callbacks": None,
    "lagline": [],
    "lagline-no-samples": ["--no-sampling"],
    "lagline-time-all": ["--time-all-kernels"],
    "torch.profiler": None,
}
DEFAULT_CASES = [f"launch-bound:{tool}" for tool in TOOLS] + [
    "gpu-bound:lagline",
    "gpu-bound:torch.profiler",
]

Steps = Callable[[int], float]


def make_training(workload: str) -> Steps:
    """Returns a function that does some steps and gives the seconds that each took."""
    torch = import_module("torch")
    layers, width, batch = WORKLOADS[workload]
    torch.set_float32_matmul_precision("high")
    parts = [
        part for _ in range(layers) for part in (torch.nn.Linear(width, width), torch.nn.GELU())
    ]
    model = torch.nn.Sequential(*parts).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-6)
    inputs = torch.randn(batch, width, device="cuda")

    def run(steps: int) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            optimizer.zero_grad()
            model(inputs).square().mean().backward()
            optimizer.step()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / steps

    return run


@functools.cache
def empty_callbacks(with_runtime: bool) -> Callable[[bool], None]:
    """Returns their switch."""
    driver_api, runtime_api = 1, 2
    cupti = ctypes.CDLL(f"libcupti.so.{import_module('torch').version.cuda.split('.')[0]}")
    subscriber, name = ctypes.c_void_p(), ctypes.c_char_p()
    if cupti.cuptiSubscribe(ctypes.byref(subscriber), ctypes.CDLL(None).getpagesize, None) != 0:
        sys.exit("CUPTI takes no subscriber")
    launches = [
        (domain, number)
        for domain in ([driver_api, runtime_api] if with_runtime else [driver_api])
        for number in range(1, 1024)
        if cupti.cuptiGetCallbackName(domain, number, ctypes.byref(name)) == 0
        and b"LaunchKernel" in (name.value or b"")
    ]

    def switch(on: bool) -> None:
        for domain, number in launches:
            cupti.cuptiEnableCallback(int(on), subscriber, domain, number)

    return switch


@functools.cache
def observer() -> int:
    return int(subprocess.check_output(["pgrep", "-f", f"lagline-observer {os.getcwd()}/"]))


@contextlib.contextmanager
def switched(tool: str, on: bool) -> Iterator[None]:
    if tool == "torch.profiler" and on:
        profiler = import_module("torch.profiler")
        with profiler.profile(activities=[profiler.ProfilerActivity.CUDA]):
            yield
    elif tool.startswith("lagline") and not on:
        guest = ctypes.CDLL(None)
        guest.lagline_set_paused_v1(1)
        os.kill(observer(), signal.SIGSTOP)
        yield
        os.kill(observer(), signal.SIGCONT)
        guest.lagline_set_paused_v1(0)
    elif tool.endswith("callbacks") and on:
        empty_callbacks(tool == "callbacks")(True)
        yield
        empty_callbacks(tool == "callbacks")(False)
    else:
        yield


def measure(workload: str, tool: str, pairs: int) -> list[tuple[float, float]]:
    """The seconds of a step with the tool off and on, for each pair of phases."""
    run = make_training(workload)
    run(5)
    steps = max(2, round(PHASE_S / run(20)))
    run(round(steps * WARM_UP_S / PHASE_S))
    results = []
    for pair in range(pairs):
        seconds = {}
        for on in (False, True) if pair % 2 == 0 else (True, False):
            with switched(tool, on):
                run(max(1, steps // 5))
                seconds[on] = run(steps)
        results.append((seconds[False], seconds[True]))
    return results


def describe(results: list[tuple[float, float]]) -> str:
    added = [100 * (on / off - 1) for off, on in results]
    draw = random.Random(0)
    medians = sorted(statistics.median(draw.choices(added, k=len(added))) for _ in range(2000))
    step_ms = 1e3 * statistics.median(off for off, _ in results)
    return (
        f"{statistics.median(added):+5.1f}%  (95%: {medians[50]:+.1f} to {medians[-50]:+.1f};"
        f" mean {statistics.mean(added):+.1f})  step {step_ms:.2f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lagline", type=lambda path: os.path.abspath(path))
    parser.add_argument("--pairs", type=int, default=100)
    parser.add_argument("--only", default=",".join(DEFAULT_CASES))
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    for case in options.only.split(","):
        workload, tool = case.split(":")
        if options.inside:
            print(json.dumps(measure(workload, tool, options.pairs)))
            continue
        command = [
            sys.executable,
            os.path.abspath(__file__),
            options.lagline,
            "--inside",
            "--only",
            case,
        ]
        command += ["--pairs", str(options.pairs)]
        with tempfile.TemporaryDirectory() as folder:
            flags = TOOLS[tool]
            if flags is not None:
                command = [
                    options.lagline,
                    "run",
                    "-o",
                    str(Path(folder, "run")),
                    *flags,
                    "--",
                ] + command
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode != 0:
            sys.exit(f"{case} failed:\n{done.stderr}")
        print(f"{workload:<14}{tool:<18}{describe(json.loads(done.stdout))}", flush=True)


if __name__ == "__main__":
    main()
