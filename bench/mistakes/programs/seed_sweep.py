"""Trains with two seeds at once, each in a process of its own. Under OMP_PROC_BIND, loading
PyTorch binds the main thread to one core, and both workers inherit that. The fix gives each worker
a core.
"""

# mypy: disable-error-code=import

import os
from multiprocessing import Pool

from variant import IS_FIXED

# Read before PyTorch narrows them.
CORES = sorted(os.sched_getaffinity(0))

import torch  # noqa: E402
from network import IMAGE_SHAPE, train_step  # noqa: E402

STEPS = 140


def train_with_seed(seed: int) -> None:
    if IS_FIXED:
        os.sched_setaffinity(0, [CORES[seed % len(CORES)]])
    torch.manual_seed(seed)
    for _ in range(STEPS):
        train_step(torch.rand(32, *IMAGE_SHAPE))


if __name__ == "__main__":
    with Pool(2) as pool:
        pool.map(train_with_seed, [1, 2])
