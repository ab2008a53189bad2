"""`lagline watch`, on a real job that hangs and on simulated ones that are written again."""

import os
import re
import select
import subprocess
import time

import pytest
from run.subjects import started
from simulator import simulate
from support import BUILD, LAGLINE, TIMEOUT_S, environment, execute, lagline, mpirun
from views import build_ring, on_terminal, read_until
from views.replay import Replay


@pytest.fixture(name="hung")
def start_hung_job(tmp_path):
    run, release = tmp_path / "run", tmp_path / "release"
    command = [*mpirun(2), build_ring(tmp_path / "ring"), "300", release]
    job = subprocess.Popen([LAGLINE, "run", "-o", run, "--", *command], env=environment())
    while not (run / "lagline-run.txt").exists() and job.poll() is None:
        time.sleep(0.02)
    yield run, release
    release.touch()
    assert job.wait(TIMEOUT_S) == 0


def read_past(log, second):
    """A busy machine may skip any one line."""
    line = r"([\d.]+) s: "
    while float(re.findall(line, read_until(log.stdout.fileno(), line))[-1]) < second:
        pass


def fresh_screen(terminal):
    """One whose look began after this call: the look under way may find the files half grown."""
    while select.select([terminal], [], [], 0)[0]:
        os.read(terminal, 65536)
    frames = read_until(terminal, r"\x1b\[H.*\x1b\[H.*\x1b\[J").split("\x1b[H")
    return [frame for frame in frames if "\x1b[J" in frame][-1]


def test_a_hang_is_shown_in_a_log_and_on_a_terminal(hung):
    run, release = hung
    log = subprocess.Popen([LAGLINE, "watch", run], stdout=subprocess.PIPE)
    lines = read_until(log.stdout.fileno(), r"leads back to rank 1.*in MPI_Bcast")
    assert "2 of 2 ranks running" in lines and "\x1b" not in lines

    watchers = [on_terminal("watch", run, env={"NO_COLOR": value}) for value in ["", "1"]]
    coloured, plain = [
        read_until(terminal, r"in MPI_Bcast.*rank 1 .*normal.*\x1b\[J") for _, terminal in watchers
    ]
    assert re.search(r"\x1b\[[\d;]+m", coloured) and not re.search(r"\x1b\[[\d;]+m", plain)
    assert re.search(r"rank 1 +[.oO#]", plain)
    assert max(len(line) for line in re.sub(r"\x1b\[\w*?[A-Z]", "", plain).splitlines()) <= 80

    release.touch()
    for process, terminal in watchers:
        read_until(terminal, "next: lagline report")
        assert process.wait(TIMEOUT_S) == 0
    assert b"next: lagline report" in log.communicate(timeout=TIMEOUT_S)[0]
    assert log.returncode == 0


def test_a_hang_that_began_before_the_window_keeps_its_start(hung):
    run, release = hung
    whole = subprocess.Popen([LAGLINE, "watch", run], stdout=subprocess.PIPE)
    told = r"lagline: ([\d.]+) s so far on 2 ranks, the last ([\d.]+) s at a\s+standstill.*?"
    told += r"rank 0 is in MPI_Bcast, waiting for rank 1\s+at (main \(\S+\))"

    def start_and_place(log):
        lines = read_until(log.stdout.fileno(), told)
        wall_s, still_s, place = re.search(told, lines, re.S).groups()
        return float(wall_s) - float(still_s), place, lines

    start_s, place, _ = start_and_place(whole)
    read_past(whole, start_s + 7)
    recent = subprocess.Popen([LAGLINE, "watch", run, "--window", "2"], stdout=subprocess.PIPE)
    later_start_s, later_place, lines = start_and_place(recent)
    # Both figures are rounded, and a rank says once a second for how long it has stood.
    assert later_start_s == pytest.approx(start_s, abs=2) and later_place == place
    assert "incomplete" not in lines
    release.touch()
    assert whole.communicate()[0].endswith(b"\n") and recent.communicate()[0]


def test_incidents_are_told_once_and_outlast_the_window(tmp_path):
    faults = ["hog=1:20:26:0.5", "slow-core=2:100:112:0.4"]
    simulate(tmp_path / "whole", "seconds=130", "step=0.02", "skew=0.5", *faults)
    replay = Replay(tmp_path / "whole", tmp_path / "run")
    replay.grow_to(15)
    words = ["watch", replay.run, "--interval", "0.05", "--window", "40"]
    log = subprocess.Popen([*replay.clock_at(0), LAGLINE, *words], stdout=subprocess.PIPE)
    watcher, terminal = on_terminal(*words, env={"NO_COLOR": "1"}, launcher=replay.clock_at(0))
    lines = ""
    for second in [15, 23, 30, 45, 60, 75, 90, 107, 120]:
        replay.grow_to(second)
        now = f"({second - 1}|{second})"
        lines += read_until(log.stdout.fileno(), rf"(^|\n){now}\.\d s: 4 of 4 ranks running.*\n")
        screen = fresh_screen(terminal)
        assert re.search(rf"lagline: {now}[.\d]* s so far", screen)
        assert ("no loss so far" in screen) == (second == 15)

    assert re.search(r"3\.0 s +(19\.9|20\.0) - 26\.[01] s +rank 1 \S+ +preempted +advance", screen)
    assert re.search(
        r"(99\.9|100\.0) - 112\.[01] s +rank 2 \S+ +slow-core.*preempted", screen, re.S
    )
    assert re.search(r"rank 2 +\.{25,}O{16,18}\.{10,}", screen)
    assert re.search(r"rank 1 +\.{58}", screen) and "incomplete" not in screen
    # It ends once nobody reads.
    os.close(terminal)
    log.stdout.close()
    assert watcher.wait(TIMEOUT_S) != 0 and log.wait(TIMEOUT_S) != 0
    told = re.findall(r"^(\d+)\.\d s: rank (\d) (\S+) since ([\d.]+) s, in advance", lines, re.M)
    assert [(rank, cause, round(float(since))) for _, rank, cause, since in told] == [
        ("1", "preempted", 20),
        ("2", "slow-core", 100),
    ]
    assert int(told[0][0]) <= 23 and int(told[1][0]) <= 107


def test_a_rank_that_has_stopped_writing_is_named(tmp_path):
    simulate(tmp_path / "whole", "seconds=30", "step=0.02")
    replay = Replay(tmp_path / "whole", tmp_path / "run")
    replay.grow_to(10)
    for file in sorted(replay.files, key=lambda file: file.target)[:3]:
        file.grow_to(25)
    log = subprocess.Popen(
        [*replay.clock_at(25), LAGLINE, "watch", replay.run], stdout=subprocess.PIPE
    )
    read_until(log.stdout.fileno(), r"rank\s+3\s+last\s+wrote\s+\d\d[.\d]*\s+s\s+ago")
    log.stdout.close()
    log.wait(TIMEOUT_S)


def test_a_pause_between_two_steps_is_not_the_end(tmp_path):
    run, work = tmp_path / "run", BUILD / "tests/samples/sampled"
    script = f"{work} faults; read _"
    command = [LAGLINE, "run", "-q", "-o", run, "--skip", "sh", "--", "sh", "-c", script]
    with started(*command, stdin=subprocess.PIPE) as job:
        job.stdout.readline()
        with started(LAGLINE, "watch", run) as watcher:
            time.sleep(4)
            assert watcher.poll() is None
            job.stdin.write("\n")
            job.stdin.flush()
            assert watcher.wait(TIMEOUT_S) == 0


def test_a_job_that_recorded_nothing_ends_too(tmp_path):
    execute(*mpirun(2), LAGLINE, "run", "-o", tmp_path / "run", "--skip", "true", "--", "true")
    summary = lagline("report", tmp_path / "run", "--summary").stdout
    assert lagline("watch", tmp_path / "run").stdout == summary


def test_a_finished_run_gets_its_summary(tmp_path):
    simulate(tmp_path / "run", "hog=1:2:4:0.5")
    summary = lagline("report", tmp_path / "run", "--summary").stdout
    assert lagline("watch", tmp_path / "run").stdout == summary


def test_bad_input_gets_a_remedy(tmp_path):
    assert "does not exist" in lagline("watch", tmp_path / "none", status=1).stderr
    assert "0.05" in lagline("watch", tmp_path, "--interval", "0", status=2).stderr
    assert "2 seconds" in lagline("watch", tmp_path, "--window", "1", status=2).stderr


def test_a_large_finding_stands_above_a_small_incident(tmp_path):
    faults = ["pattern=collective", "work=2:0:99:0.5", "hog=1:14:15.5:0.6"]
    simulate(tmp_path / "whole", "seconds=30", *faults)
    replay = Replay(tmp_path / "whole", tmp_path / "run")
    replay.grow_to(20)
    words = ["watch", replay.run, "--interval", "0.05"]
    watcher, terminal = on_terminal(*words, env={"NO_COLOR": "1"}, launcher=replay.clock_at(0))
    log = subprocess.Popen([*replay.clock_at(0), LAGLINE, *words], stdout=subprocess.PIPE)
    assert re.search(r"all along +rank 2 +imbalance.*preempted", fresh_screen(terminal), re.S)
    read_until(log.stdout.fileno(), "the largest loss so far is imbalance")
    os.close(terminal)
    log.stdout.close()
    watcher.wait(TIMEOUT_S)
    log.wait(TIMEOUT_S)
