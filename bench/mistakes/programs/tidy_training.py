"""A training loop that collects garbage after every step, to be safe. The fix does not."""

# mypy: disable-error-code=import

import gc

import torch
from network import IMAGE_SHAPE, train_step
from variant import IS_FIXED

STEPS = 26


def release_memory() -> None:
    gc.collect()


def main() -> None:
    images = torch.rand(32, *IMAGE_SHAPE)
    for _ in range(STEPS):
        train_step(images)
        if not IS_FIXED:
            release_memory()


main()
