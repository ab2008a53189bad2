"""Libraries are found where the real loader finds them."""

import os
import re

import pytest
from fatbin.samples import LZ4, MAIN, ZSTD, host_file, listing, written
from support import LAGLINE, execute, lagline

RPATH = "-Wl,--disable-new-dtags,-rpath,"
RUNPATH = "-Wl,--enable-new-dtags,-rpath,"


def library(path, *flags, fatbin=MAIN):
    return host_file(path, "-shared", f"-Wl,-soname,{path.name}", *flags, fatbin=fatbin)


def found_like_the_loader(program, library_path=""):
    """Our libraries, once checked against the loader's own trace."""
    env = {"LD_LIBRARY_PATH": library_path}
    trace = execute(program, env={**env, "LD_TRACE_LOADED_OBJECTS": 1}).stdout
    document = listing(program, env=env)
    paths = [os.path.realpath(file["path"]) for file in document["files"][1:]]
    assert sorted(paths) == sorted(map(os.path.realpath, re.findall(r"(/\S+) \(0x", trace)))
    missing = [library["name"] for library in document["missing"]]
    assert missing == re.findall(r"(\S+) => not found", trace)
    return paths, missing


@pytest.mark.parametrize("tag, winner", [(RPATH, "own"), (RUNPATH, "environment")])
def test_the_library_path_comes_between_rpath_and_runpath(tmp_path, tag, winner):
    library(tmp_path / "environment" / "libgpu.so")
    own = library(tmp_path / "own" / "libgpu.so")
    program = host_file(tmp_path / "app", own, tag + "$ORIGIN/own")
    paths, _ = found_like_the_loader(program, f"{tmp_path}/absent:{tmp_path}/environment")
    assert paths[0] == str(tmp_path / winner / "libgpu.so")


@pytest.mark.parametrize("tag, missing", [(RPATH, []), (RUNPATH, ["libinner.so"])])
def test_only_rpath_is_inherited(tmp_path, tag, missing):
    outer = library(tmp_path / "lib" / "libouter.so", library(tmp_path / "lib" / "libinner.so"))
    program = host_file(tmp_path / "bin" / "app", outer, tag + "${ORIGIN}/../lib")
    (tmp_path / "link").symlink_to(program)
    assert found_like_the_loader(tmp_path / "link")[1] == missing


def test_libraries_that_need_each_other_appear_once(tmp_path):
    first = library(tmp_path / "libfirst.so")
    second = library(tmp_path / "libsecond.so", first, RUNPATH + "$ORIGIN")
    library(first, second, RUNPATH + "$ORIGIN")
    paths, _ = found_like_the_loader(host_file(tmp_path / "app", first, RUNPATH + "$ORIGIN"))
    assert paths.count(str(first)) == paths.count(str(second)) == 1


def test_a_library_for_another_machine_is_passed_over(tmp_path):
    right = library(tmp_path / "right" / "libgpu.so")
    data = right.read_bytes()
    written(tmp_path / "wrong" / "libgpu.so", data[:18] + b"\x2b\x00" + data[20:])
    program = host_file(tmp_path / "app", right, RUNPATH + "$ORIGIN/wrong:$ORIGIN/right")
    assert found_like_the_loader(program)[0][0] == str(right)


def test_system_libraries_are_found():
    assert any("libc.so" in path for path in found_like_the_loader(LAGLINE)[0])


def test_a_missing_library_is_named_and_the_rest_goes_on(tmp_path):
    gone, kept = library(tmp_path / "libgone.so"), library(tmp_path / "libkept.so", fatbin=ZSTD)
    program = host_file(tmp_path / "app", gone, kept, RUNPATH + "$ORIGIN")
    gone.unlink()
    result = lagline("fatbin", program)
    assert f"libgone.so not found, needed by {program}" in result.stderr
    assert str(kept) in result.stdout and "sm_90a" in result.stdout
    assert "what could be read" in lagline("fatbin", program, "--runs-on", "90").stdout
    alone = listing(program, "--no-deps")
    assert (len(alone["files"]), alone["missing"]) == (1, [])


def test_files_of_one_name_are_extracted_apart(tmp_path):
    inner = library(tmp_path / "lib" / "solver")
    program = host_file(tmp_path / "solver", inner, RUNPATH + "$ORIGIN/lib", fatbin=LZ4)
    lagline("fatbin", program, "--extract", tmp_path / "out")
    assert len(os.listdir(tmp_path / "out")) == 3
