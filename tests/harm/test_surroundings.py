"""The job runs, whatever its folder, /proc and /dev/shm are like."""

import pytest
from harm.subjects import (
    MB,
    after,
    built,
    compare,
    file_of,
    needs,
    same_as_alone,
    unshared,
)
from support import execute, lagline, report

NO_PROC = "mount -t tmpfs none /proc"
BAD_SHM = {
    "full": "mount -t tmpfs -o size=64k none /dev/shm; head -c 65536 /dev/zero >/dev/shm/filler",
    "no inodes": "mount -t tmpfs -o nr_inodes=1 none /dev/shm",
    "read-only": "mount -t tmpfs -o ro none /dev/shm",
    "missing": "mkdir -p dev; mount -t tmpfs none dev; cp -a /dev/{null,zero,urandom} dev;"
    "mount --no-mtab --move dev /dev",
}


def with_mounts(script):
    return [*unshared("--mount"), *after(script)]


@needs("git")
def test_git_clones_into_the_current_folder(tmp_path):
    source, clone = tmp_path / "source", tmp_path / "clone"
    execute("git", "init", "-q", source)
    (source / "file").write_text("content")
    execute("git", "add", "file", cwd=source)
    execute("git", "-c", "user.name=a", "-c", "user.email=a@b", "commit", "-qm", "a", cwd=source)
    clone.mkdir()
    result = lagline("run", "-q", "--", "git", "clone", "-q", source, ".", cwd=clone)
    assert (result.stdout, result.stderr) == ("", "")
    assert (clone / "file").read_text() == "content"
    (run,) = clone.glob("lagline-git-*")
    assert report(run)["program"] == "git"


def test_a_host_without_proc(run):
    under = with_mounts(NO_PROC)
    assert compare(run, built("process.c"), "plain", under=under, may_warn=True) == "plain done\n"


def test_a_program_without_proc(run):
    command = [*with_mounts(NO_PROC), built("process.c"), "plain"]
    assert compare(run, *command, may_warn=True) == "plain done\n"


@pytest.mark.parametrize("state", BAD_SHM)
def test_no_usable_shared_memory(run, state):
    under = with_mounts(BAD_SHM[state])
    output = compare(run, built("crowds.c"), "forks", 3, under=under, may_warn=True)
    assert output == "forks done\n"


def test_shared_memory_that_the_program_fills_up(run, shm):
    # A store to a page of a sparse file that can no longer be had raises SIGBUS.
    shm.resize("64m")
    output = compare(run, built("crowds.c"), "fill", 5000, 0, under=shm.under, may_warn=True)
    assert output == "fill done\n"


# Docker's default size. The larger array leaves Lagline little more than its tenth.
@pytest.mark.parametrize("array_mb", [40, 56])
def test_workers_and_a_large_array_in_64_mb(run, shm, array_mb):
    shm.resize("64m")
    document = same_as_alone(run, built("crowds.c"), "array", array_mb, under=shm.under)
    assert file_of(document, "data")["write_bytes"] >= MB
    assert shm.names() == []
