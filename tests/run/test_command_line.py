"""Bad input gets one line with cause and remedy, and nothing is overwritten."""

import os
import re
import shutil

import pytest
from run.subjects import HOSTILE, counts
from support import GUEST, LAGLINE, execute, lagline, mpirun, record, report


def refusal(*arguments, status, **options):
    result = lagline(*arguments, status=status, **options)
    assert result.stdout == ""
    assert re.fullmatch(r"lagline: [^\n]+; [^\n]+\n", result.stderr), result.stderr
    return result.stderr


def test_help_and_version():
    assert re.fullmatch(r"lagline \d+\.\d+\.\d+\n", lagline("--version").stdout)
    commands = re.findall(r"^  (\w+) ", lagline("--help").stdout, re.MULTILINE)
    assert {"run", "report", "doctor"} <= set(commands)
    for command in commands:
        assert f"lagline {command}" in lagline(command, "--help").stdout


@pytest.mark.parametrize(
    "arguments, named",
    [
        ([], "no command"),
        (["rnu"], "'rnu'"),
        (["--verbose"], "'--verbose'"),
        (["run"], "no command to run"),
        (["run", "--trace", "--"], "no command to run"),
        (["run", "--tarce", "--", "true"], "'--tarce'"),
        (["run", "-o"], "--output"),
        (["run", "-o", "--", "true"], "-o has no value"),
        (["run", "-o", "--trace", "--", "true"], "-o has no value"),
        (["report", "run", "--html", "--all"], "--html has no value"),
        (["run", "--max-size", "lots", "true"], "'lots'"),
        (["run", "--only", "bin/solver", "true"], "is a path"),
        (["run", "--counters", "no_such_thing", "true"], "no_such_thing"),
        (["diff"], "RUN"),
        (["graph", "a", "b"], "'b'"),
    ],
)
def test_wrong_usage(tmp_path, arguments, named):
    assert named in refusal(*arguments, status=2, cwd=tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_a_program_that_cannot_run_gives_a_shells_status(tmp_path):
    (tmp_path / "data").touch()
    assert "no such command" in refusal("run", "no-such-program", status=127, cwd=tmp_path)
    assert "not an executable" in refusal("run", "./data", status=126, cwd=tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["data"]


def test_the_commands_own_options_are_left_alone(run):
    result = lagline("run", "-o", run, "printf", "%s,", "-o", "--help", "--", "--trace", "")
    assert result.stdout == "-o,--help,--,--trace,,"


def test_report_refuses_what_is_no_run(tmp_path):
    (tmp_path / "file").touch()
    assert "does not exist" in refusal("report", tmp_path / "nothing", status=1)
    assert "is a file" in refusal("report", tmp_path / "file", status=1)
    assert "is not a run" in refusal("report", tmp_path, status=1)


def test_a_traced_run_of_nothing_is_not_said_to_lack_a_trace(run, tmp_path):
    lagline("run", "--trace", "-o", run, "sh", "-c", ":")
    words = ["export", run, "--format", "perfetto", "-o", tmp_path / "out"]
    assert "no events" in refusal(*words, status=1)


def test_a_newer_format_is_refused(run):
    record(run, HOSTILE, "plain")
    manifest = run / "lagline-run.txt"
    manifest.write_text(re.sub(r"^lagline-run \d+", "lagline-run 99", manifest.read_text()))
    assert "newer Lagline" in refusal("report", run, status=1)


def test_default_folders_are_numbered(tmp_path):
    for number in (1, 2):
        summary = lagline("run", "env", "A=1", HOSTILE, "plain", cwd=tmp_path).stderr
        assert f"lagline report lagline-hostile-000{number}" in summary


def test_blanks_and_accents_in_the_prefix_and_the_run(tmp_path):
    prefix = tmp_path / "mes outils é"
    for file, place in ((LAGLINE, "bin"), (GUEST, "lib/lagline")):
        (prefix / place).mkdir(parents=True)
        shutil.copy(file, prefix / place)
    run = tmp_path / "mesure de l'été"
    result = execute(prefix / "bin/lagline", "run", "-o", run, "--", HOSTILE, "plain")
    assert "ld.so" not in result.stderr
    assert counts(report(run)) == {"step": 7}


@pytest.mark.parametrize("after_launcher", [False, True])
def test_a_job_gets_one_folder_and_one_summary(tmp_path, ending, after_launcher):
    words = [LAGLINE, "run", "--"]
    command = mpirun(2) + words if after_launcher else words + mpirun(2)
    work = tmp_path / "work"
    work.mkdir()
    result = execute(*command, ending, "normal", cwd=work)
    assert result.stdout == "the result is 42\n"
    assert len(re.findall(r"^lagline: .* on 2 ranks", result.stderr, re.MULTILINE)) == 1
    (run,) = work.iterdir()
    document = report(run)
    assert document["complete"] and counts(document, "mpi")["MPI_Barrier"] == 2000


def test_filters_choose_programs(tmp_path):
    other = shutil.copy(HOSTILE, tmp_path / "helper-tool")
    script = f"{HOSTILE} plain; {other} label helper"
    for number, (flags, expected) in enumerate(
        [
            ([], {"step": 7, "helper": 1}),
            (["--only", "host*"], {"step": 7}),
            (["--skip", "sed,hostile"], {"helper": 1}),
        ]
    ):
        run = tmp_path / str(number)
        result, document = record(run, "sh", "-c", script, flags=flags)
        assert result.stdout == "plain done\nlabel done\n"
        assert counts(document) == expected
        assert len(list(run.glob("*.process"))) == len(expected)


def test_doctor_reports_what_a_job_would_get(tmp_path):
    lines = lagline("doctor", env={"TMPDIR": tmp_path}).stdout
    assert re.search(r"^yes +recorder", lines, re.MULTILINE)
    off = lagline("doctor", env={"LAGLINE_DISABLE": "switches,cpu-timer"}).stdout
    assert re.search(r"^no +switches.*switched off", off, re.MULTILINE)
    assert re.search(r"^no +cpu-timer", off, re.MULTILINE)
    assert os.listdir(tmp_path) == []
