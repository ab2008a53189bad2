"""Trains on inputs whose length changes. With `padded`, all have the longest.

Usage: shapes.py jax|torch STEPS [padded]
"""

import sys
import time
from typing import Any, Callable

import numpy

STEPS, SHAPES = int(sys.argv[2]), 6


def jax_step() -> Callable[[int], Any]:
    import jax
    import jax.numpy as jnp

    weights = [jnp.asarray(numpy.eye(1024, dtype="f") / 2) for _ in range(4)]
    inputs = [jnp.asarray(numpy.ones((8192 + 64 * i, 1024), "f")) for i in range(SHAPES)]

    def loss_of(layers: Any, x: Any) -> Any:
        for layer in layers:
            x = jnp.tanh(x @ layer)
        return (x * x).mean()

    def update(layers: Any, x: Any) -> Any:
        loss, slopes = jax.value_and_grad(loss_of)(layers, x)
        return [layer - 1e-3 * slope for layer, slope in zip(layers, slopes)], loss

    compiled = jax.jit(update)

    def train_step(shape: int) -> Any:
        weights[:], loss = compiled(weights, inputs[shape])
        return loss

    return train_step


def torch_step() -> Callable[[int], Any]:
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    weight = torch.eye(1024, device=device)
    inputs = [torch.ones(8192 + 64 * i, 1024, device=device) for i in range(SHAPES)]
    compile_for_torch = torch.compile  # type: ignore[attr-defined]
    score = compile_for_torch(lambda x: (x @ weight @ weight).tanh().square().mean(), dynamic=False)

    def train_step(shape: int) -> Any:
        return score(inputs[shape])

    return train_step


def main() -> None:
    train_step = jax_step() if sys.argv[1] == "jax" else torch_step()
    float(train_step(SHAPES - 1))
    started_s = time.perf_counter()
    for step in range(STEPS):
        loss = train_step(SHAPES - 1 if "padded" in sys.argv else step * SHAPES // STEPS)
    result = float(loss)
    print(f"loop_s {time.perf_counter() - started_s:.4f} loss {result.hex()}")


main()
