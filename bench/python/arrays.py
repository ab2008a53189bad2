"""A NumPy script with long and short native calls, page faults, and plain Python between them."""

# mypy: disable-error-code=import

import json
from typing import Any

import numpy as np
from stopwatch import timed


def smooth(grid: Any) -> None:
    grid[1:-1, 1:-1] = 0.25 * (grid[2:, 1:-1] + grid[:-2, 1:-1] + grid[1:-1, 2:] + grid[1:-1, :-2])


def spectrum(grid: Any) -> Any:
    return np.abs(np.fft.rfft2(grid[:256, :256])).sum()


def solve(grid: Any) -> Any:
    return np.linalg.solve(grid[:300, :300] + 300 * np.eye(300), grid[0, :300])


def statistics(grid: Any) -> Any:
    return np.median(grid[::4]), np.histogram(grid[::8], 50), [row.std() for row in grid[:100]]


def weight(value: float) -> float:
    return value * value if value > 0.5 else damped(value)


def damped(value: float) -> float:
    return value / (1 + value)


def score(grid: Any) -> float:
    return sum(weight(value) for value in grid[:20].ravel().tolist())


def log(grid: Any) -> str:
    return json.dumps(grid[:3].tolist())


def scratch() -> Any:
    return np.zeros(5_000_000)[::4096].fill(1)


def loop(steps: int) -> None:
    grid = np.random.default_rng(1).random((700, 700))
    for _ in range(steps):
        for phase in (smooth, spectrum, solve, statistics, score, log):
            phase(grid)
        scratch()


timed(loop)
