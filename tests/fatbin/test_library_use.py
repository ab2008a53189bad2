"""The library as other projects use it: through CMake, and behind the example shim."""

import sys
from pathlib import Path

import pytest
from fatbin.samples import CUBIN, MAIN, ZSTD, host_file
from support import BUILD, ROOT, execute

SHIM = BUILD / "examples" / "fatbin_shim" / "libfatbin_shim.so"

# Does what nvcc's start-up code and launch stubs do.
REGISTER_AND_LAUNCH = """
import ctypes as c, struct, sys
shim = c.CDLL(sys.argv[1])
shim.__cudaRegisterFatBinary.restype = c.c_void_p
fatbins = [c.create_string_buffer(open(path, "rb").read()) for path in sys.argv[2:]]
wrappers = [struct.pack("<IIQQ", 0x466243B1, 1, c.addressof(data), 0) for data in fatbins]
handles = [c.c_void_p(shim.__cudaRegisterFatBinary(w)) for w in wrappers]
stub = c.c_void_p(4096)
shim.__cudaRegisterFunction(handles[0], stub, None, b"scale", -1, *[None] * 5)
print(*[shim.cudaLaunchKernel(stub, *[None] * 7) for _ in range(2)])
for handle in handles:
    shim.__cudaUnregisterFatBinary(handle)
"""


@pytest.mark.parametrize(
    "arch, status, launch, unpacked",
    [
        ("sm_86", 0, f"from sm_80 cubin of {CUBIN.stat().st_size} bytes", 1),
        ("sm_120", 0, "from sm_75 PTX", 1),
        ("sm_70", 209, "has no code for sm_70", 0),
    ],
)
def test_the_shim_unpacks_only_what_is_launched(arch, status, launch, unpacked):
    command = [sys.executable, "-c", REGISTER_AND_LAUNCH, SHIM, ZSTD, MAIN]
    result = execute(*command, env={"SHIM_ARCH": arch})
    assert result.stdout == f"{status} {status}\n"
    assert result.stderr.count(f"shim: scale {launch}") == 2
    assert result.stderr.splitlines()[2:] == [
        f"shim: unpacked {unpacked} of 5 images",
        "shim: unpacked 0 of 1 images",
    ]


@pytest.mark.parametrize("installed", [True, False])
def test_another_cmake_project_finds_a_kernel(tmp_path, installed):
    if installed:
        execute("cmake", "--install", BUILD, "--component", "fatbin", "--prefix", tmp_path / "old")
        (tmp_path / "old").rename(tmp_path / "moved")
        options = [f"-DCMAKE_PREFIX_PATH={tmp_path / 'moved'}"]
    else:
        options = [f"-DLAGLINE_SOURCE={ROOT}", "-DCMAKE_UNITY_BUILD=ON"]
        options += ["-DCMAKE_UNITY_BUILD_BATCH_SIZE=0"]
    execute("cmake", "-S", Path(__file__).parent / "consumer", "-B", tmp_path / "build", *options)
    execute("cmake", "--build", tmp_path / "build")

    # As in cuFFT, the kernel is among a library's plain data.
    library = host_file(tmp_path / "libgpu.so", "-shared", data=ZSTD)
    program = host_file(tmp_path / "app", library, fatbin=MAIN)
    found = execute(tmp_path / "build" / "find_kernel", program, "scale").stdout
    assert found == f"{library} sm_90a\n"
