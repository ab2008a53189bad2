"""Two ranks. Tests find lines by their comments."""

import ctypes
import os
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


def let_spin(clock, seconds):
    """Waiting for a core is not sampled, so rank 1 is late by CPU time of rank 0."""
    end = time.clock_gettime(clock) + seconds
    while world.rank == 1 and time.clock_gettime(clock) < end:
        time.sleep(0.002)


def two_barriers():
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(world.bcast(os.getpid()), ctypes.byref(clock))
    for _ in range(10):
        let_spin(clock.value, 0.06)
        world.Barrier()  # long wait
        let_spin(clock.value, 0.03)
        world.Barrier()  # short wait


def never_ends():
    while True:
        time.sleep(60)  # stuck


def hang():
    residual()
    signal.alarm(2)
    never_ends() if world.rank == 1 else residual()


globals()[sys.argv[1]]()
