"""Two ranks. Tests find lines by their comments."""

import signal
import sys
import time

from mpi4py import MPI

world = MPI.COMM_WORLD


def apply_boundary():
    end = time.thread_time() + 0.02
    while time.thread_time() < end:
        sum(map(abs, range(20000)))  # boundary


def residual():
    world.Allreduce(MPI.IN_PLACE, bytearray(8), MPI.BOR)  # reduction


def uneven():
    for _ in range(60):
        if world.rank == 1:
            apply_boundary()
        residual()


def two_barriers():
    for _ in range(10):
        time.sleep(0.06 * world.rank)
        world.Barrier()  # long wait
        time.sleep(0.03 * world.rank)
        world.Barrier()  # short wait


def never_ends():
    while True:
        time.sleep(60)  # stuck


def hang():
    residual()
    signal.alarm(2)
    never_ends() if world.rank == 1 else residual()


globals()[sys.argv[1]]()
