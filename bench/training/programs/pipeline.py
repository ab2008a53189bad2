"""A pipeline with a stage on each rank. With `uneven`, the last has most of the blocks.

Usage: pipeline.py STEPS [uneven]
"""

# mypy: disable-error-code=import

import sys
from typing import Any

import torch
import torch.distributed as dist
from common import BATCH, DEVICE, LENGTH, RANK, RANKS, WIDTH, Block, finish, meet, now
from torch import Tensor

STEPS, PIECES = int(sys.argv[1]), 8
IS_FIRST, IS_LAST = RANK == 0, RANK == RANKS - 1
BLOCKS = 3 if "uneven" not in sys.argv else RANKS + 2 if IS_LAST else 2


def run_stage(stage: Any, piece: Tensor) -> Any:
    """Only a little of the result is passed on, so that the link's speed does not matter."""
    return stage(piece.expand(BATCH // 2, LENGTH, WIDTH)).mean((0, 1))


def receive(source: int) -> Tensor:
    piece = torch.empty(WIDTH, device=DEVICE)
    dist.recv(piece, source)
    return piece


def train_step(stage: Any) -> Any:
    passes = []
    for _ in range(PIECES):
        piece = torch.ones(WIDTH, device=DEVICE) if IS_FIRST else receive(RANK - 1)
        result = run_stage(stage, piece.requires_grad_())
        passes.append((piece, result))
        if not IS_LAST:
            dist.send(result.detach(), RANK + 1)
    for piece, result in passes:
        result.backward(result.detach() if IS_LAST else receive(RANK + 1))
        if piece.grad is not None and not IS_FIRST:
            dist.send(piece.grad, RANK - 1)
    return result.sum()


def main() -> None:
    meet()
    stage = torch.nn.Sequential(*(Block() for _ in range(BLOCKS))).to(DEVICE)
    optimizer = torch.optim.SGD(stage.parameters(), 1e-6)
    for step in range(STEPS):
        if step == 2:
            started_s = now()
        loss = train_step(stage)
        optimizer.step()
        optimizer.zero_grad()
    dist.barrier()  # type: ignore[no-untyped-call]
    finish(started_s, loss)


main()
