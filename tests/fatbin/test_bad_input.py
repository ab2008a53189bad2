"""Damaged and hostile files: a message with file and offset, and the rest goes on."""

import os
import struct

import pytest
from fatbin.samples import (
    CUBIN,
    LZ4,
    MAIN,
    ZSTD,
    ZSTD_IMAGES,
    container,
    described,
    host_file,
    image,
    images_of,
    listing,
    ptx,
    written,
)
from support import execute, lagline

FIRST_IMAGE = 16


def patched(file, offset, layout, value):
    data = bytearray(file.read_bytes())
    struct.pack_into(layout, data, offset, value)
    return bytes(data)


@pytest.mark.parametrize("source", [ZSTD, LZ4])
@pytest.mark.parametrize(
    "offset, layout, value, blamed",
    [
        (6, "<H", 0, 0),
        (8, "<Q", 2**64 - 8, 0),
        (FIRST_IMAGE + 4, "<I", 0, FIRST_IMAGE),
        (FIRST_IMAGE + 4, "<I", 2**32 - 1, FIRST_IMAGE),
        (FIRST_IMAGE + 8, "<Q", 2**64 - 64, FIRST_IMAGE),
        (FIRST_IMAGE + 36, "<I", 2**32 - 1, None),
        (FIRST_IMAGE + 16, "<I", 2**31, None),
        (FIRST_IMAGE + 56, "<Q", 2**40, FIRST_IMAGE),
        (FIRST_IMAGE + 56, "<Q", 2**30, FIRST_IMAGE),
        (FIRST_IMAGE + 56, "<Q", 100, FIRST_IMAGE),
        (FIRST_IMAGE + 56, "<Q", 100_000, FIRST_IMAGE),
    ],
)
def test_a_false_length_spares_the_next_container(tmp_path, source, offset, layout, value, blamed):
    file = written(tmp_path / "bad", patched(source, offset, layout, value) + MAIN.read_bytes())
    result = lagline("fatbin", file, "--kernels", status=1)
    place = "0x" if blamed is None else f"{blamed:#x}:"
    assert result.stderr.startswith(f"lagline: {file}: offset {place}")
    assert result.stderr.count("\n") == 1
    assert "count_nodes" in result.stdout


def test_a_damaged_image_is_not_extracted(tmp_path):
    data = MAIN.read_bytes().replace(b"\x28\xb5\x2f\xfd", b"junk") + LZ4.read_bytes()
    result = lagline("fatbin", written(tmp_path / "a", data), "--extract", tmp_path / "x", status=1)
    assert "offset 0x10: sm_80 image: its zstd data is damaged" in result.stderr
    assert sorted(os.listdir(tmp_path / "x")) == ["a.1.sm_80.ptx", "a.2.sm_80.cubin"]


def test_a_truncated_library_still_shows_its_containers(tmp_path):
    whole = host_file(tmp_path / "lib.so", "-shared", fatbin=ZSTD).read_bytes()
    document = listing(written(tmp_path / "cut.so", whole[:-100]), "--no-deps", status=1)
    assert "the section table needs" in document["problems"][0]
    assert described(document["files"][0]["images"]) == ZSTD_IMAGES


def test_damage_in_an_archive_names_the_member(tmp_path):
    host_file(tmp_path / "bad.o", "-c", fatbin=written(tmp_path / "cut", LZ4.read_bytes()[:500]))
    execute("ar", "rc", "lib.a", "bad.o", cwd=tmp_path)
    offset = (tmp_path / "lib.a").read_bytes().index(LZ4.read_bytes()[:16])
    message = lagline("fatbin", "lib.a", cwd=tmp_path, status=1).stderr
    assert message.startswith(f"lagline: lib.a(bad.o): offset {offset:#x}: a container needs")


def test_unknown_kinds_and_compressions_are_listed(tmp_path):
    data = container(image(b"?", kind=77), image(b"?", flags=0x4000), ptx("known"))
    file = written(tmp_path / "a.fatbin", data)
    images = images_of(file, "--kernels", "--extract", tmp_path / "x")
    assert [(image["kind"], image["compression"], image["readable"]) for image in images] == [
        ("unknown", "none", False),
        ("elf", "unknown", False),
        ("ptx", "none", True),
    ]
    assert len(os.listdir(tmp_path / "x")) == 1
    assert "unknown" in lagline("fatbin", file).stdout


def test_nothing_is_written_outside_the_folder(tmp_path):
    names = [b"../escaped", os.fsencode(tmp_path / "absolute")]
    file = written(tmp_path / "a", container(*[ptx("k", identifier=name) for name in names]))
    precious = written(tmp_path / "precious", b"keep")
    folder = tmp_path / "out"
    folder.mkdir()
    (folder / "a.1.sm_80.ptx").symlink_to(precious)
    os.link(precious, folder / "a.2.sm_80.ptx")
    lagline("fatbin", file, "--extract", folder)
    assert sorted(os.listdir(tmp_path)) == ["a", "out", "precious"]
    assert precious.read_bytes() == b"keep"
    assert [b".entry k" in path.read_bytes() for path in folder.iterdir()] == [True, True]


def test_names_stay_text(tmp_path):
    cubin = CUBIN.read_bytes().replace(b"scale", b'\x1b[\xff"\\')
    data = container(image(cubin, identifier=b"\x1b]0;title\x07\xc2\x9b"))
    file = written(tmp_path / "a\x1b[31m\n", data)
    text = lagline("fatbin", file, "--images", "--kernels", "--runs-on", "80").stdout
    assert text.replace("\n", "").isprintable() and text.isascii()
    (found,) = images_of(file, "--kernels")
    assert found["identifier"] == r"\x1b]0;title\x07\xc2\x9b"
    assert '\\x1b[\\xff"\\' in [kernel["name"] for kernel in found["kernels"]]


@pytest.mark.parametrize(
    "make, cause",
    [
        (lambda path: None, "No such file"),
        (os.mkdir, "a folder"),
        (os.mkfifo, "not a regular file"),
        (lambda path: written(path, b""), "empty"),
        (lambda path: written(path, b"#!/bin/sh\n"), "not a program"),
        (lambda path: written(path, b"\x7fELF\x01\x01" + bytes(80)), "only 64-bit"),
        (lambda path: written(path, CUBIN.read_bytes()[:-300]), "the section table needs"),
        (lambda path: written(path, b"\x7fELF\x02\x01\x01"), "the ELF header needs"),
    ],
)
def test_files_that_cannot_be_read(tmp_path, make, cause):
    make(tmp_path / "file")
    message = lagline("fatbin", tmp_path / "file", status=1).stderr
    assert message.startswith(f"lagline: {tmp_path / 'file'}: ") and message.count("\n") == 1
    assert cause in message


def test_a_folder_that_cannot_be_made(tmp_path):
    result = lagline("fatbin", ZSTD, "--extract", written(tmp_path / "file", b""), status=1)
    assert "give --extract another folder" in result.stderr
