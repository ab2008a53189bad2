"""Programs fresh from nvcc, held against cuobjdump where that is installed too."""

import shutil
import sys
from pathlib import Path

import pytest
from fatbin.samples import FIXTURES, images_of, listing
from support import BUILD, LAGLINE, ROOT, execute

NVCC = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
pytestmark = pytest.mark.skipif(
    not NVCC or "--compress-mode" not in execute(NVCC, "--help").stdout,
    reason="needs nvcc 12.8 or later",
)

TOOLKIT = Path(NVCC or "/usr/local/cuda/bin/nvcc").resolve().parent.parent
CUOBJDUMP = shutil.which("cuobjdump") or shutil.which(TOOLKIT / "bin" / "cuobjdump")
MODES = ["default", "size", "speed", "balance", "none"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A program of two source files, one with -rdc, and a fatbin in each compression mode."""
    folder = tmp_path_factory.mktemp("nvcc")
    sources = [FIXTURES / "main.cu", FIXTURES / "kernels.cu"]
    runtime = next(TOOLKIT.glob("lib*/libcudart.so.*"), None)
    if runtime is None:
        pytest.skip("needs the shared CUDA runtime beside nvcc")
    # A toolkit made of Python packages has only the versioned name.
    (folder / "libcudart.so").symlink_to(runtime)
    common = [NVCC, "-arch=sm_80", "-cudart=shared", f"-L{folder}"]
    common += [f"-Xlinker=-rpath,{runtime.parent}"]
    execute(*common, *sources, "-o", folder / "whole")
    execute(*common, *sources, "-rdc=true", "-o", folder / "rdc")
    # From PTX, which spares five runs of the slow front end.
    execute(NVCC, "-arch=sm_80", "-ptx", sources[1], "-o", folder / "kernels.ptx")
    for mode in MODES:
        packing = [f"--compress-mode={mode}"] + ["-Xfatbin=-compress-all"] * (mode != "none")
        execute(NVCC, "-arch=sm_80", "-fatbin", *packing, "kernels.ptx", "-o", mode, cwd=folder)
    return folder


def test_every_compression_mode_holds_the_same_kernels(built):
    images = [images_of(built / mode, "--kernel", "solver") for mode in MODES]
    assert {image["compression"] for mode in images for image in mode} == {"none", "lz4", "zstd"}
    kernels = [[image["kernels"] for image in mode] for mode in images]
    assert len(kernels[0]) == 2 and kernels == [kernels[0]] * len(MODES)


@pytest.mark.skipif(not CUOBJDUMP, reason="needs cuobjdump")
def test_agrees_with_cuobjdump(built):
    files = [built / name for name in ["whole", "rdc", *MODES]]
    tools = ["--lagline", LAGLINE, "--cuobjdump", CUOBJDUMP]
    result = execute(sys.executable, ROOT / "bench" / "fatbin" / "agree.py", *tools, *files)
    assert result.stdout.count("; 0 images differ") == len(files)


def test_a_recursive_kernels_stack_is_unknown(built):
    (image,) = images_of(built / "rdc", "--kernel", "count_nodes")
    assert image["kernels"][0]["stack_bytes"] is None


@pytest.mark.parametrize("program", ["whole", "rdc"])
def test_runs_on(built, program):
    verdicts = [
        listing(built / program, "--runs-on", sm)["runs_on"]["verdict"] for sm in (75, 86, 90)
    ]
    assert verdicts == ["no", "native", "jit"]


@pytest.mark.parametrize("program", ["whole", "rdc"])
@pytest.mark.parametrize("arch, code", [("sm_86", "cubin"), ("sm_90", "PTX")])
def test_the_shim_under_a_real_program(built, program, arch, code):
    shim = BUILD / "examples" / "fatbin_shim" / "libfatbin_shim.so"
    lines = execute(built / program, env={"LD_PRELOAD": shim, "SHIM_ARCH": arch}).stderr
    assert lines.count(f"shim: count_nodes(int*) from sm_80 {code}") == 2
    counts = [line.split()[2:5:2] for line in lines.splitlines() if "unpacked" in line]
    assert sum(int(unpacked) for unpacked, _ in counts) == 1
    assert sum(int(images) for _, images in counts) >= 4
