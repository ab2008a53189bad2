"""PyTorch's ranks hang. Usage: ranks.py BACKEND MODE [ODD-RANK...]"""

import ctypes
import os
import signal
import sys

import torch
import torch.distributed as dist

BACKEND, MODE, ODD = sys.argv[1], sys.argv[2], [int(word) for word in sys.argv[3:]]
DEVICE = "cuda" if BACKEND == "nccl" else "cpu"
RANK, RANKS = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


def uneven():
    """The odd rank has one batch more."""
    metrics = dist.new_group()
    dist.all_reduce(torch.ones(1, device=DEVICE), group=metrics)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64).to(DEVICE))
    for _ in range(50 + (RANK in ODD)):
        model(torch.ones(8, 64, device=DEVICE)).mean().backward()  # backward
    dist.barrier(metrics)  # barrier


def sizes():
    for step in range(30):
        values = torch.ones(1 << (22 if step == 20 and RANK in ODD else 12), device=DEVICE)
        dist.all_reduce(values)
        values.sum().item()


def collectives():
    values = torch.ones(1000, device=DEVICE)
    for step in range(30):
        dist.broadcast(values, 0) if step == 20 and RANK in ODD else dist.all_reduce(values)
        values.sum().item()


def hold_the_gil():
    ctypes.PyDLL(None).sleep(1000)  # gil


def fail():
    """The process lives on after an error, as under a trainer that waits to be restarted."""
    signal.pause()  # error


def experts(fault):
    """Pairs share a layer, every second rank shares experts, and all share the gradients."""
    pairs = [dist.new_group([first, first + 1]) for first in range(0, RANKS, 2)]
    shards = [dist.new_group(range(first, RANKS, 2)) for first in range(2)]
    values = torch.ones(RANKS * 64, device=DEVICE)
    for step in range(30):
        dist.all_reduce(values.mul_(0.5), group=pairs[RANK // 2])
        if step == 20 and RANK in ODD:
            fault()
        dist.all_to_all_single(torch.empty_like(values), values, group=shards[RANK % 2])
        dist.all_reduce(values.div_(RANKS))
        values.sum().item()


def gil():
    experts(hold_the_gil)


def error():
    experts(fail)


def endless():
    torch.cuda._sleep(1 << 60)
    torch.cuda.synchronize()  # kernel


torch.set_num_threads(1)
os.environ.update(NCCL_HOSTID=f"host-{RANK}", NCCL_SOCKET_IFNAME="lo", GLOO_SOCKET_IFNAME="lo")
dist.init_process_group(BACKEND)
globals()[MODE]()
