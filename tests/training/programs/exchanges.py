"""Known exchanges. Usage: exchanges.py BACKEND MODE [RANKS PORT]. With those, it spawns them."""

import os
import sys
import time

import torch
import torch.distributed as dist

BACKEND, MODE = sys.argv[1:3]
DEVICE = "cuda" if BACKEND == "nccl" else "cpu"


def groups(rank, values):
    """Ranks 0 and 2, and ranks 1 and 3, each have a group, in which the higher one sends."""
    own = [dist.new_group([0, 2]), dist.new_group([1, 3])][rank % 2]
    for _ in range(10):
        dist.all_reduce(values)
    for _ in range(3 + rank % 2):
        dist.broadcast(values[:100], rank % 2, group=own)
    for _ in range(5):
        if rank >= 2:
            dist.send(values[:50], rank - 2, group=own)
        else:
            dist.recv(values[:50], rank + 2, group=own)


def graph(rank, values):
    dist.all_reduce(values)
    torch.cuda.synchronize()
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured, capture_error_mode="thread_local"):
        values.mul_(0.5)
        dist.all_reduce(values)
        dist.broadcast(values[:100], 0)
    for _ in range(50):
        captured.replay()
    torch.cuda.synchronize()


def dawdle():
    time.sleep(0.03)


def late(rank, values):
    for _ in range(60):
        if rank == 1:
            dawdle()
        dist.all_reduce(values.mul_(0.5))
        values.sum().item()


def refused(rank, values):
    """Gloo throws through the probe's frames once the other rank is gone."""
    dist.all_reduce(values)
    if rank == 1:
        os._exit(0)
    for _ in range(2):
        try:
            dist.all_reduce(values.clone())
        except RuntimeError:
            print("refused")


def work(rank, ranks, port):
    os.environ.update(NCCL_HOSTID=f"host-{rank}", NCCL_SOCKET_IFNAME="lo", GLOO_SOCKET_IFNAME="lo")
    dist.init_process_group(BACKEND, f"tcp://127.0.0.1:{port}", rank=rank, world_size=ranks)
    values = torch.full((1000,), rank + 0.1, device=DEVICE)
    globals()[MODE](rank, values)
    if rank == 0:
        print(values.sum().item().hex())
    dist.destroy_process_group()


if __name__ == "__main__":
    if len(sys.argv) > 3:
        torch.multiprocessing.spawn(work, (int(sys.argv[3]), sys.argv[4]), int(sys.argv[3]))
    else:
        work(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]), os.environ["MASTER_PORT"])
