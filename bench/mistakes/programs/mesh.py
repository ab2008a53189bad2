"""Diffusion on triangles. Rank 0 builds all parts of the mesh while the others wait.

With the fix, each rank builds its own.
"""

# mypy: disable-error-code=import

from array import array
from typing import Any, Iterator

import numpy as np
from mpi4py import MPI
from variant import IS_FIXED

ROWS_PER_PART = 720
COLUMNS = 800
STEPS = 20

world = MPI.COMM_WORLD


def triangles_of(part: int) -> Iterator[tuple[int, int, int]]:
    for row in range(part * ROWS_PER_PART, (part + 1) * ROWS_PER_PART):
        for column in range(COLUMNS):
            corner = row * (COLUMNS + 1) + column
            above = corner + COLUMNS + 1
            yield corner, corner + 1, above
            yield corner + 1, above + 1, above


def find_neighbours(part: int) -> Any:
    """The triangle beyond each edge. At the part's border, that is the triangle itself."""
    neighbours = array("i")
    unmatched: dict[int, int] = {}
    for triangle, (a, b, c) in enumerate(triangles_of(part)):
        for start, end in (a, b), (b, c), (c, a):
            edge = min(start, end) << 32 | max(start, end)
            other = unmatched.pop(edge, None)
            if other is None:
                unmatched[edge] = len(neighbours)
                neighbours.append(triangle)
            else:
                neighbours[other] = triangle
                neighbours.append(other // 3)
    return np.array(neighbours).reshape(-1, 3)


def diffuse(neighbours: Any) -> None:
    sides = np.ascontiguousarray(neighbours.T, dtype=np.intp)
    heat = np.linspace(0, 1, len(neighbours))
    beyond = np.empty_like(heat)
    for _ in range(STEPS):
        for side in sides:
            heat += heat.take(side, out=beyond, mode="clip")
            heat *= 0.5
        world.allreduce(heat.sum())


def main() -> None:
    if IS_FIXED:
        neighbours = find_neighbours(world.rank)
    else:
        parts = [find_neighbours(part) for part in range(world.size)] if world.rank == 0 else []
        neighbours = world.scatter(parts)
    diffuse(neighbours)


main()
