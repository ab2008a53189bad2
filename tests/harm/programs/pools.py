"""Starts one pool after another, and then waits for its input to end."""

import multiprocessing
import sys
from pathlib import Path


def size_of(path):
    return len(Path(path).read_bytes())


if __name__ == "__main__":
    for _ in range(int(sys.argv[1])):
        with multiprocessing.get_context("fork").Pool(4) as pool:
            assert all(pool.map(size_of, [__file__] * 8, chunksize=1))
    print("holding", flush=True)
    sys.stdin.read()
