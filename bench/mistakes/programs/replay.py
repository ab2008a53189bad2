"""Ranks play episodes into replay buffers, and agree on a value after each.

The buffers keep the garbage collector busy, though they hold no cycles. Each rank's full
collections come at other steps, so all wait for each. The fix turns the collector off.
"""

# mypy: disable-error-code=import

import gc
from collections import deque

from mpi4py import MPI
from variant import IS_FIXED

EPISODES = 220
MOVES = 10_000

Episode = list[list[float]]


def play_episode() -> Episode:
    return [[move, 0.5] for move in range(MOVES)]


def value_of(episode: Episode) -> float:
    value = 0.0
    for _ in range(8):
        for move, reward in episode:
            value = 0.99 * value + reward * move
    return value


def main() -> None:
    if IS_FIXED:
        gc.disable()
    world = MPI.COMM_WORLD
    # A full collection is due when the heap has grown by a quarter, so unequal buffers drift apart.
    buffer: deque[Episode] = deque(maxlen=30 + 10 * (world.rank % 2))
    for _ in range(EPISODES):
        buffer.append(play_episode())
        world.allreduce(value_of(buffer[-1]))


main()
