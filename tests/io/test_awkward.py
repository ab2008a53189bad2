"""The program is not harmed, and its bytes go to the right files, whatever it does."""

import tempfile
from ctypes.util import find_library

import pytest
from support import calls_of, execute

WRITTEN = {
    "small_signal_stack": {"after": 5},
    "small_thread_stack": {"log": 5},
    "cancellation": {"log": 100, "last-words": 18},
    "errors": {"log": 7},
    "no_files": {"only": 3},
    "descriptors": {
        "first": 1,
        "second": 20,
        "third": 304,
        "below/first": 5,
        "below/a": 6,
        "below/b": 7,
    },
    "children": {"parent": 7},
    "worker": {"shared": 21, "own": 300},
    "threads": {"log": 400000},
    "late": {"at-exit": 3, "at-unload": 4},
}


@pytest.mark.parametrize("mode", WRITTEN)
def test_bytes_go_to_the_right_files(subject, mode):
    document = subject.record(subject.built / "io_awkward", mode)
    assert subject.moved("write_bytes") == WRITTEN[mode]
    assert sum(row["write_bytes"] for row in document["files"]) == sum(WRITTEN[mode].values())
    assert document["complete"]


def test_pipes_sockets_and_devices_are_no_files(subject):
    document = subject.record(subject.built / "io_awkward", "no_files")
    assert [row["path"] for row in document["files"]] == [f"{subject.folder}/only"]
    assert set(calls_of(document, 0, "io")) == {"creat", "write", "close", "fopen", "fclose"}


def test_signal_handlers_share_a_file_with_the_code_that_they_interrupt(subject):
    calls = calls_of(subject.record(subject.built / "io_awkward", "handlers"), 0, "io")
    size = (subject.folder / "log").stat().st_size
    assert subject.moved("write_bytes") == {"log": size} and calls["write"]["bytes"] == size


def test_threads_count_their_stdio_calls_exactly(subject):
    calls = calls_of(subject.record(subject.built / "io_awkward", "threads"), 0, "io")
    assert (calls["fprintf"]["count"], calls["fprintf"]["bytes"]) == (80000, 400000)


def test_another_allocator(subject):
    allocator = find_library("jemalloc") or pytest.skip("needs libjemalloc2")
    subject.record(subject.built / "io_awkward", "threads", env={"LD_PRELOAD": allocator})
    assert subject.moved("write_bytes") == {"log": 400000}


def test_a_library_that_does_io_before_the_recording_starts(subject):
    source = subject.root / "early.c"
    source.write_text(
        "#include <stdio.h>\n"
        "FILE* early;\n"
        '__attribute__((constructor)) void begin() { fputs("a", early = fopen("log", "w")); }\n'
        '__attribute__((destructor)) void end() { fputs("bc", early); fclose(early); }\n'
    )
    execute("cc", "-shared", "-fPIC", "-o", subject.root / "early.so", source)
    preload = f'LD_PRELOAD="$LD_PRELOAD:{subject.root}/early.so" exec "$0" nothing'
    subject.record("sh", "-c", preload, subject.built / "io_awkward", status=2)
    assert (subject.folder / "log").read_text() == "abc"
    assert subject.moved("write_bytes") == {"log": 3}


def test_a_hundred_thousand_files_keep_exact_totals_in_bounded_memory(subject):
    # A disk would take a minute to make so many.
    with tempfile.TemporaryDirectory(dir="/dev/shm") as subject.folder:
        document = subject.record(subject.built / "io_awkward", "many")
    files = document["files"]
    assert sum(row["write_bytes"] for row in files) == 300000
    assert sum(row["open_calls"] for row in files) == 100000
    assert calls_of(document, 0, "io")["unlink"]["count"] == 100000
    assert len(files) < 1500 and {"file", "pattern"} <= {row["scope"] for row in files}
    assert document["complete"] and document["ranks"][0]["peak_rss_bytes"] < 20 << 20
