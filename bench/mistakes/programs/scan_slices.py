"""Trains on slices of a volume. For each sample the DataLoader's worker decompresses all of it.
The fix maps an uncompressed copy. The second argument is the folder in which make_scan.py ran.
"""

# mypy: disable-error-code=import

import sys
from pathlib import Path
from typing import Any

import numpy
import torch
from network import train_step
from variant import IS_FIXED

SAMPLES = 704


def open_volume(folder: Path) -> Any:
    if IS_FIXED:
        return numpy.load(folder / "scan.npy", mmap_mode="r")
    with numpy.load(folder / "scan.npz") as archive:
        return archive["volume"]


class Slices:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __len__(self) -> int:
        return SAMPLES

    def __getitem__(self, sample: int) -> Any:
        volume = open_volume(self.folder)
        first = sample % (len(volume) - 2)
        return torch.from_numpy(volume[first : first + 3].astype(numpy.float32) / 64)


def fit_slices(slices: Any) -> None:
    loader: Any = torch.utils.data.DataLoader(slices, batch_size=32, num_workers=1)
    for images in loader:
        train_step(images)


if __name__ == "__main__":
    fit_slices(Slices(Path(sys.argv[2])))
