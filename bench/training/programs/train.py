"""Trains a small transformer, with the faults that its arguments name.

Usage: train.py STEPS [FAULT...]
"""

# mypy: disable-error-code=import

import gc
import os
import pickle
import random
import sys
import tempfile
import time
from collections import Counter
from typing import Any, Iterator

import numpy
import torch
from common import BATCH, DEVICE, LENGTH, ON_GPU, RANK, RANKS, Transformer, finish, meet, now
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

STEPS, FAULTS = int(sys.argv[1]), set(sys.argv[2:])
WARM_STEPS = 3


def decode_image(rounds: int) -> int:
    value = 1
    for i in range(rounds):
        value = (value * 31 + i) % 65521
    return value


def fetch_file() -> None:
    time.sleep(0.05)


class Batches(Dataset[Tensor]):
    def __len__(self) -> int:
        return STEPS

    def __getitem__(self, index: int) -> Tensor:
        if "slow-code" in FAULTS and RANK == RANKS - 1:
            decode_image(500_000 * (1 + RANKS // 2))
        if "slow-files" in FAULTS:
            fetch_file()
        return torch.full((BATCH, LENGTH, 16), index / STEPS)


def batches() -> Iterator[Tensor]:
    if "loader" in FAULTS:
        workers = 8 if "workers" in FAULTS else 1
        for batch in DataLoader(Batches(), None, num_workers=workers, pin_memory=ON_GPU):
            yield batch.to(DEVICE, non_blocking=True)
        return
    pool = torch.randn(BATCH, 2 * LENGTH, 16, device=DEVICE)
    for step in range(STEPS):
        yield pool[:, : length_at(step)]


def length_at(step: int) -> int:
    """With `sorted`, the ranks have the same lengths as without, but all in the same steps."""
    if "lengths" not in FAULTS:
        return int(2 * LENGTH if "long" in FAULTS else LENGTH)
    lengths = [LENGTH // 2] * (RANKS - 1) + [2 * LENGTH]
    random.Random(step // RANKS if "sorted" in FAULTS else step).shuffle(lengths)
    return int(lengths[step % RANKS if "sorted" in FAULTS else RANK])


def augment() -> None:
    numpy.sort(numpy.random.default_rng(0).random(1_000_000))


def extra_views(model: Any, batch: Tensor) -> None:
    with torch.no_grad():
        for _ in range(6):
            model(batch)


def tidy_up(chance: random.Random) -> None:
    if chance.random() < 0.08:
        gc.collect()


def log_loss(loss: Tensor) -> float:
    return float(loss.item())


def prepare_next() -> None:
    decode_image(80_000)


def upload(images: Tensor) -> None:
    images.to(DEVICE)


def save_checkpoint(state: Any) -> None:
    with tempfile.TemporaryDirectory() as folder:
        torch.save(state, os.path.join(folder, "state.pt"))


def release_memory() -> None:
    torch.cuda.empty_cache()


def wrapped(model: Any) -> Any:
    if "fsdp" in FAULTS:
        from torch.distributed.fsdp import fully_shard  # type: ignore[attr-defined]

        for block in model.blocks:
            fully_shard(block)
        return fully_shard(model)
    return torch.nn.parallel.DistributedDataParallel(model) if RANKS > 1 else model


def print_own_record() -> None:
    """PyTorch's flight recorder has an entry for each collective."""
    library: Any = torch._C._distributed_c10d
    trace = pickle.loads(library._dump_nccl_trace(includeStackTraces=False))
    counts = Counter(entry["profiling_name"] for entry in trace["entries"])
    print(f"collectives {dict(counts)}", flush=True)


def main() -> None:
    meet()
    bare = Transformer().to(DEVICE)
    model = wrapped(bare)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
    cache = [{"id": [i]} for i in range(600_000 if "objects" in FAULTS else 0)]
    images = torch.zeros(40 << 20 if "images" in FAULTS else 1)
    state = [bare.state_dict(), torch.zeros(30 << 20 if "state" in FAULTS else 1, device=DEVICE)]
    chance = random.Random(RANK)
    for step, batch in enumerate(batches()):
        if step == WARM_STEPS:
            started_s = now()
        if "heavy" in FAULTS and RANK == 1:
            extra_views(bare, batch)
        if "upload" in FAULTS:
            upload(images)
        if "augment" in FAULTS:
            augment()
        if "prepare" in FAULTS:
            prepare_next()
        loss = model(batch)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if "item" in FAULTS:
            log_loss(loss)
        if "collect" in FAULTS and step >= WARM_STEPS:
            tidy_up(chance)
        if "save" in FAULTS and step % 40 == 39:
            save_checkpoint(state)
        if "empty-cache" in FAULTS and step >= STEPS // 2:
            release_memory()
    cache.clear()
    if "own-record" in FAULTS and RANK == 0:
        print_own_record()
    finish(started_s, loss)


if __name__ == "__main__":
    main()
