"""A PyTorch loop on one CPU thread: a small transformer, a DataLoader and Adam."""

# mypy: disable-error-code="import,no-untyped-call"

from typing import Any

import torch
from stopwatch import timed

torch.set_num_threads(1)
torch.manual_seed(1)
layer = torch.nn.TransformerEncoderLayer(64, 4, 256, batch_first=True)
model = torch.nn.Sequential(torch.nn.TransformerEncoder(layer, 2), torch.nn.Linear(64, 10))
optimizer = torch.optim.Adam(model.parameters())
data = torch.utils.data.TensorDataset(torch.randn(160, 32, 64), torch.randint(10, (160,)))
loader = torch.utils.data.DataLoader(data, batch_size=16, shuffle=True)


def step(inputs: Any, labels: Any) -> None:
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(model(inputs).mean(1), labels)
    loss.backward()
    optimizer.step()


def loop(steps: int) -> None:
    for _ in range(steps // len(loader)):
        for inputs, labels in loader:
            step(inputs, labels)


timed(loop)
