"""Training in short epochs. The DataLoader starts new workers for each, and they parse the
annotations again. The fix keeps the workers.
"""

# mypy: disable-error-code=import

from functools import cache
from typing import Any

import torch
from network import IMAGE_SHAPE, train_step
from variant import IS_FIXED

EPOCHS = 6
FRAMES_PER_EPOCH = 192
ANNOTATIONS = 300_000


@cache
def parse_annotations() -> list[float]:
    lines = (f"{frame},{frame % 97},{frame % 89}" for frame in range(ANNOTATIONS))
    return [sum(map(float, line.split(",")[1:])) / 200 for line in lines]


class Frames:
    def __len__(self) -> int:
        return FRAMES_PER_EPOCH

    def __getitem__(self, frame: int) -> Any:
        return torch.full(IMAGE_SHAPE, parse_annotations()[frame])


def run_epoch(loader: Any) -> None:
    for images in loader:
        train_step(images)


def main() -> None:
    frames: Any = Frames()
    loader: Any = torch.utils.data.DataLoader(
        frames, batch_size=32, num_workers=2, persistent_workers=IS_FIXED
    )
    for _ in range(EPOCHS):
        run_epoch(loader)


if __name__ == "__main__":
    main()
