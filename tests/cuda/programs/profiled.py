"""Works before, under and after a framework's profiler, and prints what each profile saw.

Usage: profiled.py early | thrice | schedule | toggle | jax | proton
It takes sines before, cosines under the profiler or between profiles, and 30 tangents after.
"""

import collections
import glob
import gzip
import json
import sys
import tempfile
import time

profiles = []


def torch_work(function, count):
    import torch

    values = torch.ones(1000).cuda()
    for _ in range(count):
        getattr(torch, function)(values)
    torch.cuda.synchronize()


def keep_events(profiler):
    on_gpu = [event for event in profiler.events() if event.device_type.name == "CUDA"]
    assert all(0 < event.time_range.elapsed_us() < 1e6 for event in on_gpu)
    profiles.append(collections.Counter(event.name for event in on_gpu))


def under_torch(mode):
    import torch
    from torch.profiler import ProfilerActivity, profile, schedule

    if mode != "early":
        torch_work("sin", 20)
    if mode == "schedule":
        steps = schedule(wait=2, warmup=1, active=3, repeat=3)
        with profile(schedule=steps, on_trace_ready=keep_events) as profiler:
            for _ in range(18):
                torch_work("cos", 10)
                # PyTorch tears CUPTI down on a thread of its own.
                time.sleep(0.1)
                profiler.step()
    for _ in range({"schedule": 0, "thrice": 3}.get(mode, 1)):
        with profile() as profiler:
            torch_work("cos", 10)
            if mode == "toggle":
                for on in (False, True):
                    profiler.toggle_collection_dynamic(on, [ProfilerActivity.CUDA])
                    torch_work("cos", 10)
        keep_events(profiler)
        time.sleep(0.2)
        torch.cuda.synchronize()
        time.sleep(0.2)
    time.sleep(0.2)
    torch.cuda.synchronize()
    torch_work("tan", 30)


def under_proton(folder):
    import triton.profiler as proton

    def launches(node):
        return node["metrics"].get("count", 0) + sum(map(launches, node["children"]))

    torch_work("sin", 20)
    for number in range(2):
        proton.start(f"{folder}/{number}")
        torch_work("cos", 10)
        proton.finalize()
        with open(f"{folder}/{number}.hatchet") as file:
            profiles.append({"cos": launches(json.load(file)[0])})
    torch_work("tan", 30)


def under_jax(folder):
    import jax
    import numpy

    values = jax.device_put(numpy.ones(1000, numpy.float32))

    def work(function, count):
        for _ in range(count):
            getattr(jax.numpy, function)(values).block_until_ready()

    work("sin", 20)
    for number in range(2):
        with jax.profiler.trace(f"{folder}/{number}", create_perfetto_trace=True):
            work("cos", 10)
        (path,) = glob.glob(f"{folder}/{number}/**/perfetto_trace.json.gz", recursive=True)
        with gzip.open(path) as file:
            events = json.load(file)["traceEvents"]
        kernels = [event["name"] for event in events if "kernel_details" in event.get("args", {})]
        profiles.append(collections.Counter(kernels))
    work("tan", 30)


with tempfile.TemporaryDirectory() as temporary:
    if sys.argv[1] == "jax":
        under_jax(temporary)
    elif sys.argv[1] == "proton":
        under_proton(temporary)
    else:
        under_torch(sys.argv[1])
print(json.dumps(profiles))
