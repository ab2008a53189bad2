"""What the GPU tests share: the test double, and real programs for a real GPU."""

import fcntl
import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import BUILD, ROOT, calls_of, record

HERE = Path(__file__).resolve().parent
DOUBLE = BUILD / "tests" / "cuda" / "libcupti_double.so"
SCRIPT = BUILD / "tests" / "cuda" / "cuda_script"
PROGRAMS = BUILD / "tests" / "cuda" / "programs"
TRAIN = [sys.executable, HERE / "programs" / "train.py"]


def double(settings=""):
    libraries = ("LAGLINE_CUDA_DRIVER", "LAGLINE_CUPTI", "LAGLINE_NVML")
    return {"DOUBLE": settings, **{variable: DOUBLE for variable in libraries}}


def record_script(run, script, settings="", flags=(), env=None):
    """Records a script of the test double's program, which must run to its end."""
    env = {**double(settings), "DOUBLE_WORLD": f"{run}.world", **(env or {})}
    result, document = record(run, SCRIPT, *script.split(), flags=flags, env=env)
    assert result.stdout == ("" if "_exit" in script else "done\n")
    return document


def counts_of(document, rank=0, domain="cuda"):
    rows = calls_of(document, rank, domain)
    return {name: (row["count"], row["bytes"]) for name, row in rows.items()}


def counters_of(document):
    return {row["name"]: row["value"] for row in document["counters"] if row["device"] is not None}


def kernel_of(document, start):
    return next(kernel for kernel in document["kernels"] if kernel["name"].startswith(start))


def labels_of(kernel):
    return {row["label"]: row["count"] for row in kernel["labels"]}


def findings_of(document, kind):
    return [finding for finding in document["findings"] if finding["kind"] == kind]


def gpu_incidents(document):
    return [incident for incident in document["incidents"] if incident["cause"].startswith("gpu")]


def has_gpu():
    return (
        shutil.which("nvidia-smi")
        and b"GPU" in subprocess.run(["nvidia-smi", "-L"], capture_output=True).stdout
    )


needs_gpu = pytest.mark.skipif(
    not (has_gpu() and shutil.which("nvcc")), reason="needs an NVIDIA GPU and nvcc"
)
needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")

# Each program's source and flags.
RECIPES = {
    "workload": ("workload.cu", "-arch=native"),
    "workload_shared": ("workload.cu", "-arch=native", "-cudart=shared"),
    "workload_ptx": ("workload.cu", "-gencode=arch=compute_75,code=compute_75"),
    "blas": ("blas.cu", "-lcublas"),
    "driver": ("driver.cu", "-lcuda"),
    "own_tool": (
        "own_tool.cu",
        HERE / "double" / "tool.cpp",
        *("-std=c++20", "-arch=native", f"-I{ROOT / 'src'}", "-lcupti"),
    ),
    "ranks": ("ranks.cu", "-arch=native", "-ccbin=mpicxx"),
}


def program(name):
    """Compiles a program of programs/ for this machine's GPU, unless that has been done."""
    source, *flags = RECIPES[name]
    source, path = HERE / "programs" / source, PROGRAMS / name
    PROGRAMS.mkdir(parents=True, exist_ok=True)
    with open(path.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists() or path.stat().st_mtime < source.stat().st_mtime:
            libraries = Path(shutil.which("nvcc")).resolve().parent.parent / "lib64"
            command = ["nvcc", "-O2", "-g", source, "-o", path, f"-Xlinker=-rpath={libraries}"]
            subprocess.run(command + flags, check=True)
    return path
