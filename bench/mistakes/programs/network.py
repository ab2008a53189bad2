"""A small convolutional network. Convolutions do not depend on which BLAS is installed."""

# mypy: disable-error-code=import

from typing import Any

import torch
from torch.nn import Conv2d, ReLU, Sequential

IMAGE_SHAPE = (3, 32, 32)

torch.manual_seed(1)
model = Sequential(Conv2d(3, 16, 3), ReLU(), Conv2d(16, 16, 3), ReLU(), Conv2d(16, 3, 3))
optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)


def train_step(images: Any) -> None:
    optimizer.zero_grad()
    (model(images) - images[:, :, 3:-3, 3:-3]).square().mean().backward()
    optimizer.step()
