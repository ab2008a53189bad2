"""Only wrong usage keeps the job from starting."""

import os
import re
import shlex
import shutil

import pytest
from run.subjects import HOSTILE, UNPRIVILEGED, counts, with_own_mounts
from support import GUEST, LAGLINE, execute, lagline, mpirun, report, source_of

RUN = f"{shlex.quote(str(LAGLINE))} run -q"
PLAIN = f"{shlex.quote(str(HOSTILE))} plain"
JOB = ["sh", "-c", 'echo "ran$LD_PRELOAD$LAGLINE_RUN"; exit 3']


def assert_unrecorded(result, cause):
    assert (result.stdout, result.returncode) == ("ran\n", 3)
    assert re.fullmatch(f"lagline: .*{cause}.*; the program runs unrecorded\n", result.stderr)


@pytest.mark.parametrize(
    "output, cause",
    [
        ("closed/run", "Permission denied"),
        ("file/run", "Not a directory"),
        ("loop", "symbolic links"),
        ("x" * 300, "too long"),
        ("/dev/null", "Not a directory"),
        ("/proc/run", ""),
    ],
    ids=lambda text: text[:20],
)
def test_a_folder_that_cannot_be_made(tmp_path, output, cause):
    (tmp_path / "closed").mkdir(0o555)
    (tmp_path / "file").touch()
    (tmp_path / "loop").symlink_to("loop")
    result = execute(*UNPRIVILEGED, LAGLINE, "run", "-o", output, *JOB, cwd=tmp_path, status=3)
    assert_unrecorded(result, f"cannot write {output}: .*{cause}")
    assert sorted(os.listdir(tmp_path)) == ["closed", "file", "loop"]


def test_of_many_ranks_one_says_it():
    result = execute(*mpirun(3), LAGLINE, "run", "-o", "/proc/run", HOSTILE, "plain")
    assert result.stdout == 3 * "plain done\n" and result.stderr.count("\n") == 1


def test_an_earlier_run_on_a_full_disk_stays_whole_and_is_not_taken_for_the_new(tmp_path):
    script = (
        f"mkdir d; mount -t tmpfs -o size=1m none d; {RUN} -o d/run {PLAIN}; cp -r d/run before;"
        f"! cat /dev/zero > d/filler 2>&-; {RUN} -o d/run {PLAIN}; diff -r before d/run; ls -A d"
    )
    result = with_own_mounts(script, tmp_path)
    assert result.stdout == "plain done\nplain done\nfiller\nrun\n"
    assert re.fullmatch(".*No space.*unrecorded, and d/run is not its run\n", result.stderr)


@pytest.mark.parametrize("prefix, cause", [("bare", "is missing"), ("a:b", "colon")])
def test_an_installation_that_cannot_be_preloaded(tmp_path, run, prefix, cause):
    for file, place in [(LAGLINE, "bin")] + [(GUEST, "lib/lagline")] * (prefix != "bare"):
        (tmp_path / prefix / place).mkdir(parents=True)
        shutil.copy(file, tmp_path / prefix / place)
    program = tmp_path / prefix / "bin/lagline"
    assert_unrecorded(execute(program, "run", "-o", run, *JOB, status=3), cause)
    assert execute(program, "run", "--max-size", "lots", *JOB, status=2).stdout == ""
    assert not run.exists()


def in_a_removed_folder(tmp_path, *words, **options):
    script = 'mkdir gone; cd gone; rmdir ../gone; exec "$@"'
    return execute("bash", "-c", script, "-", LAGLINE, "run", "-q", *words, cwd=tmp_path, **options)


@pytest.mark.parametrize("output", [[], ["-o", "run"]])
def test_a_removed_working_directory(tmp_path, output):
    result = in_a_removed_folder(tmp_path, *output, HOSTILE, "plain")
    assert result.stdout == "plain done\n"
    assert re.fullmatch("lagline: cannot write .* unrecorded\n", result.stderr)


def test_a_probe_that_cannot_be_prepared_is_left_off(tmp_path, run):
    env = {"KOKKOS_TOOLS_LIBS": "./tool.so"}
    result = in_a_removed_folder(tmp_path, "-o", run, HOSTILE, "plain", env=env)
    assert re.fullmatch("lagline: .*; the kokkos probe is left off\n", result.stderr)
    document = report(run)
    assert counts(document) == {"step": 7} and not source_of(document, "kokkos")["active"]


def test_a_tool_that_is_none_is_wrong_usage(run):
    result = lagline("run", "-o", run, "--tool", "libm.so.6", *JOB, status=1)
    assert result.stdout == "" and "correct --tool" in result.stderr


def test_gpu_counters_that_cannot_be_checked_here(run):
    flags = ["--gpu-chip", "GH100", "--counters", "inst_executed"]
    result = lagline(
        "run", "-q", "-o", run, *flags, HOSTILE, "plain", env={"LAGLINE_CUPTI": "/absent.so"}
    )
    assert result.stdout == "plain done\n" and "not checked" in result.stderr


def test_without_proc_the_job_is_recorded(tmp_path, run):
    (tmp_path / "link").symlink_to(LAGLINE)
    job = f"./link run -q -o run {shlex.quote(str(HOSTILE))} label"
    result = with_own_mounts(f"mount -t tmpfs none /proc; {job} first; {job} second", tmp_path)
    assert result.stdout == 2 * "label done\n"
    assert result.stderr == "lagline: the earlier run in run is now run.old-1\n"
    assert [counts(report(each)) for each in (f"{run}.old-1", run)] == [{"first": 1}, {"second": 1}]


def test_without_proc_a_pipe_still_ends_when_the_command_closes_it(tmp_path):
    job = f"{RUN} -o run sh -c 'exec >&- 7>&-; read line < fifo' 7>&1"
    script = f"mkfifo fifo; mount -t tmpfs none /proc; {job} | (cat; echo > fifo)"
    assert with_own_mounts(script, tmp_path).stderr == ""


def test_a_line_that_nobody_reads_does_not_kill_the_job():
    reader, writer = os.pipe()
    os.close(reader)
    script = f'exec "$@" 2>&{writer}'
    words = ["bash", "-c", script, "-", LAGLINE, "run", "-o", "/proc/run", *JOB]
    assert execute(*words, pass_fds=[writer], status=3).stdout == "ran\n"
    os.close(writer)
