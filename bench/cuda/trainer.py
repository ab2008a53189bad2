"""Usage: trainer.py WORKLOAD TOOL. Trains for as many steps as each line of its input says.

It answers each line with the seconds that a step took.
"""

import contextlib
import ctypes
import os
import sys
import time
from collections.abc import Callable
from importlib import import_module

# Layers, width and batch size.
WORKLOADS = {"launch-bound": (16, 64, 32), "gpu-bound": (8, 4096, 4096)}


def make_training(workload: str) -> Callable[[int], float]:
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


def subscribe_to_launches() -> None:
    """With a function that does nothing."""
    driver_api, runtime_api = 1, 2
    cupti = ctypes.CDLL(f"libcupti.so.{import_module('torch').version.cuda.split('.')[0]}")
    subscriber, name = ctypes.c_void_p(), ctypes.c_char_p()
    if cupti.cuptiSubscribe(ctypes.byref(subscriber), ctypes.CDLL(None).getpagesize, None) != 0:
        sys.exit("CUPTI takes no subscriber")
    for domain in (driver_api, runtime_api):
        for number in range(1, 1024):
            is_known = cupti.cuptiGetCallbackName(domain, number, ctypes.byref(name)) == 0
            if is_known and b"LaunchKernel" in (name.value or b""):
                cupti.cuptiEnableCallback(1, subscriber, domain, number)


def profiled(tool: str) -> contextlib.AbstractContextManager[object]:
    if tool != "torch.profiler":
        return contextlib.nullcontext()
    profiler = import_module("torch.profiler")
    manager: contextlib.AbstractContextManager[object] = profiler.profile(
        activities=[profiler.ProfilerActivity.CUDA]
    )
    return manager


def keep_to_last_cores() -> None:
    """A machine's cores differ, so all trainers use the same. The main thread has its own."""
    *_, spare, other, own = sorted(os.sched_getaffinity(0))
    for tid in map(int, os.listdir("/proc/self/task")):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(tid, {own} if tid == os.getpid() else {spare, other})


def main() -> None:
    workload, tool = sys.argv[1:]
    run = make_training(workload)
    run(5)
    if tool == "callbacks":
        subscribe_to_launches()
    if tool == "lagline-paused":
        ctypes.CDLL(None).lagline_set_paused_v1(1)
    keep_to_last_cores()
    for line in sys.stdin:
        with profiled(tool):
            # The caches hold the other trainer's data.
            run(max(1, int(line) // 4))
            seconds = run(int(line))
        print(seconds, flush=True)


if __name__ == "__main__":
    main()
