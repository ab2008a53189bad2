"""On a disk that fails, the program finishes and there is one warning."""

import shlex

import pytest
from run.subjects import HOSTILE, counts, mappings_of, with_own_mounts
from support import LAGLINE, execute, record, report, source_of

RUN = f"{shlex.quote(str(LAGLINE))} run -q"
LONG = f"{shlex.quote(str(HOSTILE))} long"


def assert_finished_with_warning(result, cause):
    assert result.stdout.startswith("long done\n")
    assert len(result.stderr.splitlines()) == 1 and cause in result.stderr, result.stderr


@pytest.mark.parametrize("output", ["-o run", ""])
def test_a_read_only_disk(tmp_path, output):
    script = f"mkdir d; mount -t tmpfs -o ro none d; cd d; {RUN} {output} {LONG}"
    assert_finished_with_warning(with_own_mounts(script, tmp_path), "Read-only")


def test_a_disk_that_is_full_from_the_start(tmp_path):
    script = (
        "mkdir d; mount -t tmpfs -o size=64k none d; head -c 65536 /dev/zero > d/filler;"
        f"{RUN} -o d/run {LONG}; ls d"
    )
    result = with_own_mounts(script, tmp_path)
    assert_finished_with_warning(result, "No space")
    assert result.stdout.endswith("done\nfiller\n")


def test_a_disk_that_fills_up(tmp_path, run):
    script = (
        f"mkdir d; mount -t tmpfs -o size=200k none d; {RUN} --trace -o d/run {LONG}; cp -r d/run ."
    )
    assert_finished_with_warning(with_own_mounts(script, tmp_path), "No space")
    assert not report(run)["complete"]
    assert mappings_of(tmp_path / "d" / "run") == []


@pytest.mark.parametrize("blocks", [0, 40])
def test_a_file_size_limit(tmp_path, blocks):
    script = f"ulimit -f {blocks}; {RUN} --trace -o run {LONG}"
    assert_finished_with_warning(execute("sh", "-c", script, cwd=tmp_path), "too large")


@pytest.mark.parametrize("options", ["size=1m", "ro"])
def test_no_room_for_a_shared_mapping(tmp_path, run, options):
    script = f"mount -t tmpfs -o {options} none /dev/shm; {RUN} -o run {LONG}; ls /dev/shm"
    result = with_own_mounts(script, tmp_path)
    assert (result.stdout, result.stderr) == ("long done\n", "")
    document = report(run)
    assert document["complete"] and counts(document) == {"step": 800_000}
    assert "/dev/shm" in source_of(document, "salvage")["reason"]


def test_a_run_on_a_read_only_disk_is_reported(tmp_path, run):
    record(run, HOSTILE, "plain")
    script = f"mount --bind -o ro run run; {shlex.quote(str(LAGLINE))} report run"
    assert "step" in with_own_mounts(script, tmp_path).stdout


def test_a_trace_at_its_size_limit_goes_on_as_summaries(run):
    _, document = record(run, HOSTILE, "long", flags=["--trace", "--max-size", "100K"])
    assert counts(document) == {"step": 800_000}
    assert "--max-size" in source_of(document, "trace")["reason"]
    assert sum(file.stat().st_size for file in run.iterdir()) < 250_000
