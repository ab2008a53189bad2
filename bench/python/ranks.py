"""An mpi4py job: a ring of halos, pickled and plain reductions, and a rank with more to do."""

# mypy: disable-error-code=import

from typing import Any

import numpy as np
from mpi4py import MPI
from stopwatch import timed

world = MPI.COMM_WORLD


def exchange(grid: Any) -> None:
    after, before = (world.rank + 1) % world.size, (world.rank - 1) % world.size
    world.Sendrecv(grid[-2], after, recvbuf=grid[0], source=before)


def relax(grid: Any) -> None:
    grid[1:-1] = 0.5 * (grid[2:] + grid[:-2])


def boundary(grid: Any) -> float:
    return float(sum(value * value for value in grid[:12].ravel()))


def residual(grid: Any) -> Any:
    return world.allreduce(float(np.linalg.norm(grid)))


def gather_edges(grid: Any) -> Any:
    return world.gather(grid[:10].tolist())


def loop(steps: int) -> None:
    grid = np.random.default_rng(world.rank).random((1200, 1200))
    for _ in range(steps):
        exchange(grid)
        relax(grid)
        if world.rank == 1:
            boundary(grid)
        residual(grid)
        gather_edges(grid)


timed(loop)
