"""Starts PyTorch's ranks."""

import importlib.util
import shutil
import socket
import sys
from pathlib import Path

import pytest
from support import execute

PROGRAMS = Path(__file__).resolve().parent / "programs"
EXCHANGES = [sys.executable, PROGRAMS / "exchanges.py"]
HAS_GPU = shutil.which("nvidia-smi") and "GPU" in execute("nvidia-smi", "-L", status=None).stdout

needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs an NVIDIA GPU")
on_each_backend = pytest.mark.parametrize(
    "backend", ["gloo", pytest.param("nccl", marks=needs_gpu)]
)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def plain_ranks(ranks, *command):
    """The highest rank starts first, so that the order of the start does not number them."""
    variables = f"MASTER_ADDR=127.0.0.1 MASTER_PORT={free_port()} WORLD_SIZE={ranks}"
    words = " ".join(map(str, command))
    starts = [f"{variables} RANK={rank} {words} & " for rank in reversed(range(ranks))]
    return ["sh", "-c", "".join(starts) + "wait"]
