"""Bytes by file agree with strace, and calls are counted under their own names."""

import re
import shutil
import sys
from collections import Counter

import pytest
from mpi.installations import COMPILERS, on_each_mpi
from support import calls_of, execute, lagline, source_of

READS = ["read", "pread64", "readv", "preadv", "preadv2"]
WRITES = ["write", "pwrite64", "writev", "pwritev", "pwritev2"]
FORTIFIED = ["-O2", "-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64"]
PROGRAMS = {
    "c": ["cc", "variants.c", "-O0", "-lrt"],
    "c-fortified-64": ["cc", "variants.c", *FORTIFIED, "-lrt"],
    "c++": ["c++", "streams.cpp"],
    "fortran": ["gfortran", "units.f90"],
    "python": [sys.executable, "files.py"],
}


def command_for(subject, language):
    tool, source, *flags = PROGRAMS[language]
    if language == "python":
        return [tool, subject.programs / source]
    if not shutil.which(tool):
        pytest.skip(f"needs {tool}")
    execute(tool, "-w", "-o", subject.root / "program", subject.programs / source, *flags)
    return [subject.root / "program"]


def seen_by_strace(subject, command):
    """The bytes read and written, by file, when the command runs without Lagline."""
    folder = subject.root / "traced"
    folder.mkdir()
    traced = ",".join([*READS, *WRITES, "sendfile", "copy_file_range"])
    options = ["-ff", "-y", "-s0", "-e", f"trace={traced}", "-o", subject.root / "strace"]
    execute("strace", *options, *command, cwd=folder)
    read, written = Counter(), Counter()
    log = "".join(path.read_text() for path in subject.root.glob("strace.*"))
    for call, arguments, result in re.findall(r"^(\w+)\((.*)\) += (\d+)$", log, re.M):
        sides = {"sendfile": [written, read], "copy_file_range": [read, written]}.get(
            call, [read if call in READS else written]
        )
        for side, name in zip(sides, re.findall(rf"<{re.escape(str(folder))}/(.*?)>", arguments)):
            side[re.sub(r"^temp.*", "temp", name)] += int(result)
    return +read, +written


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
@pytest.mark.parametrize("language", PROGRAMS)
def test_bytes_by_file_agree_with_strace(subject, language):
    command = command_for(subject, language)
    read, written = seen_by_strace(subject, command)
    assert read and len(written) >= 2
    subject.record(*command)
    for key, wanted in (("read_bytes", read), ("write_bytes", written)):
        found = {re.sub(r"^temp.*", "temp", name): n for name, n in subject.moved(key).items()}
        assert found == wanted
    assert source_of(subject.report, "io")["active"]


@pytest.mark.parametrize("language", ["c", "c-fortified-64"])
def test_calls_are_counted_with_the_programs_bytes(subject, language):
    calls = calls_of(subject.record(*command_for(subject, language)), 0, "io")
    wanted = {
        "write": (12, 10088),
        "read": (2, 113),
        "pread": (1, 50),
        "writev": (1, 700),
        "sendfile": (1, 2000),
        "fprintf": (3000, 33000),
        "fputs": (500, 49500),
        "fwrite": (21, 199900),
        "fread": (1, 200),
        "fgets": (1000, 11000),
        "getline": (1000, 11000),
        "fopen": (8, 0),
        "fclose": (7, 0),
        "fflush": (1, 0),
        "fsync": (1, 0),
        "rename": (1, 0),
    }
    assert {name: (calls[name]["count"], calls[name]["bytes"]) for name in wanted} == wanted
    # A copy is one call, and moves its bytes in two files.
    in_files = sum(row["bytes"] for row in subject.report["files"])
    assert sum(row["bytes"] for row in calls.values()) == in_files - 5000
    in_calls_s = sum(row["time_s"] for row in calls.values())
    assert sum(row["time_s"] for row in subject.report["files"]) == pytest.approx(in_calls_s, 0.01)
    assert re.search(
        r"binary .* 200 [kK]B +\S+ .B/s", lagline("report", subject.run, "--all").stdout
    )


@on_each_mpi
def test_mpi_io_is_counted_once_and_plumbing_never(subject, mpi):
    program = subject.root / "program"
    execute(mpi.cc, "-o", program, subject.programs / "mpi_io.c", env=COMPILERS)
    document = subject.record(*mpi.launch(2), program)
    assert len(document["files"]) == 3
    assert subject.moved("write_bytes") == {"shared": 201000, "log-0": 7, "log-1": 7}
    assert subject.moved("read_bytes") == {"shared": 6000}
    assert [name for name, row in subject.files.items() if row["mpi_io"]] == ["shared"]
    assert subject.files["shared"]["rank_count"] == 2
    for rank in range(2):
        assert set(calls_of(document, rank, "io")) == {"fopen", "fprintf", "fclose"}
        assert calls_of(document, rank)["MPI_File_write_at_all"]["bytes"] == 100000


def test_it_can_be_switched_off(subject):
    document = subject.record(subject.built / "io_awkward", "threads", flags=["--no-io"])
    assert document["files"] == [] and calls_of(document, 0, "io") == {}
    assert source_of(document, "io") == {"name": "io", "active": False, "reason": "switched off"}
    assert (subject.folder / "log").stat().st_size == 400000


def test_doctor_has_a_line():
    assert re.search(r"\bio\b.*stdio", lagline("doctor", status=None).stdout)
