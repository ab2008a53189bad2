"""Makes the files that the fatbin tests read, without the CUDA toolkit."""

import json
import struct
from pathlib import Path

from support import execute, lagline

FIXTURES = Path(__file__).resolve().parent / "fixtures"
ZSTD = FIXTURES / "zstd.fatbin"
LZ4 = FIXTURES / "lz4.fatbin"
MAIN = FIXTURES / "main.fatbin"
CUBIN = FIXTURES / "kernels.sm_80.cubin"
ZSTD_IMAGES = ["elf sm_100f", "elf sm_75", "elf sm_80", "elf sm_90a", "ptx sm_75"]


def image(payload, kind=2, sm=80, flags=0, identifier=b""):
    """An uncompressed image with its header."""
    payload += bytes(-len(payload) % 8)
    strings = identifier + bytes(-len(identifier) % 8)
    sizes = struct.pack("<HHIQ", kind, 0x101, 64 + len(strings), len(payload))
    rest = struct.pack("<12xIIIQ16x", sm, 64, len(identifier), 0x11 | flags)
    return sizes + rest + strings + payload


def ptx(*kernels, sm=80, **options):
    entries = "".join(f".visible .entry {name}()\n{{\nret;\n}}\n" for name in kernels)
    return image(f".version 8.0\n.target sm_{sm}\n{entries}\0".encode(), 1, sm, **options)


def container(*images):
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, sum(map(len, images))) + b"".join(images)


def written(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def host_file(path, *flags, fatbin=None, relocatable=None, data=None):
    """Compiles an object, library or program with fatbins in the sections that nvcc uses."""
    source = "__attribute__((weak)) int main(void) { return 0; }\n"
    for section, file in {
        ".nv_fatbin": fatbin,
        "__nv_relfatbin": relocatable,
        ".rodata": data,
    }.items():
        if file:
            lines = f'.pushsection {section},"a"; .balign 8; .incbin "{file}"; .popsection'
            source += f"__asm__({json.dumps(lines)});\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    compiler = ["cc", "-fPIC", "-o", path, "-Wl,--no-as-needed"]
    execute(*compiler, "-xc", "-", "-xnone", *flags, input=source)
    return path


def listing(*arguments, **options):
    return json.loads(lagline("fatbin", *arguments, "--json", **options).stdout)


def images_of(*arguments, **options):
    return listing(*arguments, "--no-deps", **options)["files"][0]["images"]


def described(images):
    return sorted(f"{image['kind']} {image['arch']}" for image in images)
