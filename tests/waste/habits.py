"""Usage: habits.py HABIT. Each wastes most of its time in one way."""

import gc
import sys
import threading
import time


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(5000))


def encode(seconds):
    burn(seconds)


def tidy():
    gc.collect()


def gil():
    threads = [threading.Thread(target=encode, args=[0.8]) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def collects():
    kept = [[number] for number in range(200_000)]
    while time.thread_time() < 1.5:
        burn(0.002)
        tidy()
    return kept


def collects_in_turn():
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    gc.disable()
    kept = [[number] for number in range(400_000)]
    paused_s = 0
    for step in range(120):
        burn(0.004)
        # Time off the core is a loss of its own.
        began = time.thread_time()
        if step % 6 == 3 * world.rank:
            tidy(), tidy()
        paused_s += time.thread_time() - began
        world.Barrier()
    paused_s = world.reduce(paused_s)
    if world.rank == 0:
        print(paused_s)
    return kept


def write_for_all(file):
    import json

    json.dump([number / 7 for number in range(20_000)], file)


def writes_for_all():
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    with open(f"results-{world.rank}.json", "w") as file:
        for _ in range(60):
            burn(0.005)
            if world.rank == 0:
                write_for_all(file)
            world.Barrier()


def pool():
    import multiprocessing

    with multiprocessing.Pool(2) as workers:
        workers.map(burn, [2.4] * 2, chunksize=1)


def long_task_last():
    import multiprocessing

    with multiprocessing.Pool(2) as workers:
        workers.map(encode, [0.15] * 10 + [1.5], chunksize=1)


def imports():
    with open("tables.py", "w") as module:
        module.write("import __main__\n__main__.burn(1.6)\n")
    sys.path.insert(0, ".")
    __import__("tables")
    burn(0.6)


class Samples:
    def __init__(self, set_up_s, each_s):
        self.set_up_s, self.each_s = set_up_s, each_s

    def __len__(self):
        return 40

    def open_index(self):
        burn(self.set_up_s)
        self.set_up_s = 0

    def decode(self):
        burn(self.each_s)

    def __getitem__(self, index):
        self.open_index()
        self.decode()
        return index


def train(samples, epochs):
    import torch

    loader = torch.utils.data.DataLoader(samples, num_workers=1)
    for _ in range(epochs):
        for _ in loader:
            burn(0.006)


def restarts_workers():
    train(Samples(0.4, 0), epochs=5)


def mostly_restarts_workers():
    train(Samples(1.5, 0), epochs=3)


def loads_slowly():
    train(Samples(0, 0.02), epochs=4)


globals()[sys.argv[1]]()
