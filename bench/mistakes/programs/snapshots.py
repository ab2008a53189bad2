"""A signal filter whose snapshots are encoded in the background, by a thread.

The encoder is pure Python, so the filter waits for the GIL after each call of NumPy. The fix
encodes in a process.
"""

# mypy: disable-error-code=import

from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from typing import Any

import numpy as np
from variant import IS_FIXED

BLOCKS = 12
PASSES = 700
WINDOW = 16
ENTRIES = 170_000


def encode_snapshot(block: int) -> int:
    size = 0
    for entry in range(ENTRIES):
        size += len(f"channel {entry:07d}: gain {block / (entry + 1):.6e}\n")
    return size


def filter_block(signal: Any) -> None:
    sums = np.empty_like(signal)
    for _ in range(PASSES):
        np.cumsum(signal, out=sums)
        np.subtract(sums[WINDOW:], sums[:-WINDOW], out=signal[WINDOW:])
        signal[WINDOW:] /= WINDOW


def main() -> None:
    signal = np.linspace(1, 2, 50_000)
    with (ProcessPoolExecutor if IS_FIXED else ThreadPoolExecutor)(1) as background:
        for block in range(BLOCKS):
            snapshot = background.submit(encode_snapshot, block)
            filter_block(signal)
            snapshot.result()


if __name__ == "__main__":
    main()
