"""Hangs in the way that its argument names. Lines that a report should name end in a comment."""

import sys
import threading
import time


def mpi():
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    for step in range(30):
        if step == 20 and world.rank == 1:
            world.recv(source=0)  # recv
        world.Barrier()  # barrier


def locks():
    def take(first, second):
        with first:
            time.sleep(0.2)
            second.acquire()  # acquire

    both = threading.Lock(), threading.Lock()
    threads = [threading.Thread(target=take, args=order) for order in (both, both[::-1])]
    for thread in threads:
        thread.start()
    threads[0].join()


def patient():
    """It only sleeps, on a thread."""
    thread = threading.Thread(target=time.sleep, args=[7])
    thread.start()
    thread.join()


def loader():
    import os

    from torch.utils.data import DataLoader

    class Stalling(list):
        def __getitem__(self, index):
            sum(range(20_000_000))
            return os.read(os.pipe()[0], 1) if index == 5 else index  # fetch

    for _ in DataLoader(Stalling(range(10)), None, num_workers=1):  # loop
        pass


globals()[sys.argv[1]]()
