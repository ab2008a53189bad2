"""Usage: training.py STEPS. A small network on the CPU, whose steps are many short operations.

With TORCH_PROFILER set, its loop runs under torch.profiler.
"""

import contextlib
import os
import sys
from importlib import import_module


def main() -> None:
    torch = import_module("torch")
    parts = [part for _ in range(8) for part in (torch.nn.Linear(64, 64), torch.nn.GELU())]
    model = torch.nn.Sequential(*parts)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-6)
    inputs = torch.randn(32, 64)
    profiler = (
        torch.profiler.profile() if "TORCH_PROFILER" in os.environ else contextlib.nullcontext()
    )
    with profiler:
        print("loop begins", flush=True)
        for _ in range(int(sys.argv[1])):
            optimizer.zero_grad()
            model(inputs).square().mean().backward()
            optimizer.step()
        print("loop ends", flush=True)


main()
