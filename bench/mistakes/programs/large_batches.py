"""Adjusts large batches of images with PyTorch.

Each result is above 32 MB, the most that glibc serves from its heap by default. So each is mapped,
faulted in page by page, and unmapped. The fix writes all results into one tensor.
"""

# mypy: disable-error-code=import

from typing import Any

import torch
from variant import IS_FIXED

BATCHES = 21


def adjust_images(images: Any, out: Any) -> Any:
    centred = torch.div(torch.sub(images, 0.45, out=out), 0.25, out=out)
    brighter = torch.add(torch.mul(centred, 1.1, out=out), 0.1, out=out)
    return torch.clamp(brighter, min=0, out=out).mean()


def main() -> None:
    images = torch.full((64, 3, 224, 224), 0.5)
    out = torch.empty_like(images) if IS_FIXED else None
    print(sum(adjust_images(images, out) for _ in range(BATCHES)))


main()
