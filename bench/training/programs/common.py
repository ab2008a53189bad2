"""What the PyTorch programs share: a small transformer, and the ranks' meeting."""

import os
import time
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

ON_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda" if ON_GPU else "cpu")
RANK = int(os.environ.get("RANK", 0))
RANKS = int(os.environ.get("WORLD_SIZE", 1))
WIDTH, BATCH, LENGTH = (256, 64, 256) if ON_GPU else (64, 8, 64)
WORDS = 512


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.mix = nn.Linear(WIDTH, 3 * WIDTH)
        self.feed = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: Tensor) -> Any:
        query, key, value = self.mix(self.norm(x)).chunk(3, dim=-1)
        x = x + (query @ key.transpose(1, 2) / WIDTH**0.5).softmax(-1) @ value
        return x + self.feed(x)


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(16, WIDTH)
        self.blocks = nn.Sequential(*(Block() for _ in range(4)))
        self.head = nn.Linear(WIDTH, WORDS)

    def forward(self, x: Tensor) -> Any:
        return self.head(self.blocks(self.embed(x))).square().mean()


def meet() -> None:
    """NCCL lets ranks share one GPU if it takes them for different hosts."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    if ON_GPU and torch.cuda.device_count() < RANKS:
        os.environ.update(NCCL_HOSTID=f"host-{RANK}", NCCL_SOCKET_IFNAME="lo")
    if ON_GPU:
        torch.cuda.set_device(RANK % torch.cuda.device_count())
    if RANKS > 1:
        dist.init_process_group("nccl" if ON_GPU else "gloo")


def now() -> float:
    if ON_GPU:
        torch.cuda.synchronize()
    return time.perf_counter()


def finish(started_s: float, loss: Tensor) -> None:
    loop_s = now() - started_s
    if RANK == 0:
        print(f"loop_s {loop_s:.4f} loss {float(loss).hex()}", flush=True)
    if RANKS > 1:
        dist.destroy_process_group()
