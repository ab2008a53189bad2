"""Trains a small network on made-up pictures. Usage: train.py STEPS"""

import sys

import numpy
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BATCH = 128 if DEVICE == "cuda" else 4


def blur(picture: Tensor) -> Tensor:
    spectrum = numpy.fft.rfft2(picture.numpy())
    spectrum[:, 16:48] = 0
    return torch.from_numpy(numpy.fft.irfft2(spectrum)).float()


class Pictures(Dataset[tuple[Tensor, int]]):
    def __len__(self) -> int:
        return BATCH * int(sys.argv[1])

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        chance = torch.Generator().manual_seed(index)
        return blur(torch.rand(3, 64, 64, generator=chance) + index % 10), index % 10


def main() -> None:
    torch.manual_seed(0)
    layers = [nn.Sequential(nn.Conv2d(n, 128, 3), nn.ReLU()) for n in (3, 128, 128, 128)]
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, 10))
    optimizer = torch.optim.SGD(model.to(DEVICE).parameters(), 0.01)
    for pictures, labels in DataLoader(Pictures(), BATCH, num_workers=0, pin_memory=True):
        guesses = model(pictures.to(DEVICE, non_blocking=True))
        loss = nn.functional.cross_entropy(guesses, labels.to(DEVICE, non_blocking=True))
        torch.autograd.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
    print(f"loss {loss.item():.2f}")


if __name__ == "__main__":
    main()
