#!/usr/bin/env python3
"""Holds `lagline fatbin` against cuobjdump: the same images, resources and extracted bytes."""

import argparse
import hashlib
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

# cuobjdump's name for each figure, and Lagline's.
FIGURES = {
    "REG": "registers",
    "STACK": "stack_bytes",
    "SHARED": "shared_bytes",
    "LOCAL": "local_bytes",
    "CONSTANT[0]": "constant_bytes",
}
KINDS = {"elf": "elf", "ptx": "ptx", "nvvm": "lto"}


@dataclass
class Image:
    kind: str
    arch: str = ""
    kernels: dict[str, list[int | None]] = field(default_factory=dict)


def output_of(*command: str | Path, folder: Path | None = None) -> str:
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def their_images(cuobjdump: str, file: Path) -> list[Image]:
    images: list[Image] = []
    function = ""
    for line in output_of(cuobjdump, "-res-usage", file).splitlines():
        if heading := re.fullmatch(r"Fatbin (\w+) code:", line):
            images.append(Image(KINDS.get(heading[1], "unknown")))
        elif line.startswith("arch = "):
            images[-1].arch = line.removeprefix("arch = ")
        elif line.startswith(" Function "):
            function = line.removeprefix(" Function ").removesuffix(":")
        # Device functions are listed too, but only a kernel has a parameter bank.
        elif line.startswith("  REG:") and "CONSTANT[0]" in line:
            values = dict(word.split(":") for word in line.split())
            images[-1].kernels[function] = [
                None if values[name] == "UNKNOWN" else int(values[name]) for name in FIGURES
            ]
    return images


def our_images(lagline: str, file: Path) -> list[Image]:
    listing = json.loads(output_of(lagline, "fatbin", file, "--no-deps", "--kernels", "--json"))
    return [
        Image(
            image["kind"],
            image["arch"],
            {
                kernel["symbol"]: [kernel[name] for name in FIGURES.values()]
                for kernel in image["kernels"]
                if image["kind"] == "elf"
            },
        )
        for image in listing["files"][0]["images"]
    ]


def extracted_digests(*command: str | Path) -> Counter[str]:
    """Runs a command in an empty folder, and counts the files that it writes by their content."""
    with tempfile.TemporaryDirectory() as name:
        output_of(*command, folder=Path(name))
        return Counter(hashlib.sha1(path.read_bytes()).hexdigest() for path in Path(name).iterdir())


def compare(lagline: str, cuobjdump: str, file: Path) -> bool:
    ours, theirs = our_images(lagline, file), their_images(cuobjdump, file)
    differing = [(a, b) for a, b in zip(ours, theirs) if a != b]
    kernels = sum(len(image.kernels) for image in theirs)
    print(f"{file.name}: {len(theirs)} images, {kernels} kernels; {len(differing)} images differ")
    if len(ours) != len(theirs):
        print(f"  Lagline lists {len(ours)} images")
    for a, b in differing[:3]:
        print(f"  Lagline's {a.kind} {a.arch} against {b.kind} {b.arch}")
        names = sorted(a.kernels.keys() | b.kernels.keys())
        for name in [name for name in names if a.kernels.get(name) != b.kernels.get(name)][:3]:
            print(f"    {a.kernels.get(name)} against {b.kernels.get(name)}: {name}")

    our_files = extracted_digests(lagline, "fatbin", file, "--no-deps", "--extract", ".")
    their_files = extracted_digests(cuobjdump, "-xelf", "all", "-xptx", "all", file)
    identical = (our_files & their_files).total()
    print(f"  {identical} of {their_files.total()} extracted files are identical")
    if our_files.total() != their_files.total():
        print(f"  Lagline extracts {our_files.total()}")
    return bool(theirs) and ours == theirs and our_files == their_files


def program(name: str) -> str:
    found = shutil.which(name)
    if found is None:
        raise argparse.ArgumentTypeError(f"{name} not found")
    return str(Path(found).resolve())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.add_argument("--lagline", default="build/bin/lagline", type=program)
    parser.add_argument("--cuobjdump", default="cuobjdump", type=program)
    options = parser.parse_args()
    agreed = [compare(options.lagline, options.cuobjdump, f.absolute()) for f in options.files]
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
