"""`lagline watch`, on a real job that hangs until the test lets it go."""

import os
import re
import select
import subprocess

import pytest
from simulator import simulate
from support import LAGLINE, TIMEOUT_S, environment, lagline, mpirun
from views import build_ring, on_terminal


def read_until(descriptor, pattern):
    text = b""
    while not re.search(pattern, text.decode(errors="replace"), re.S):
        assert select.select([descriptor], [], [], TIMEOUT_S)[0] and len(text) < 1e6, text
        more = os.read(descriptor, 65536)
        assert more, text
        text += more
    return text.decode(errors="replace")


@pytest.fixture(name="hung")
def start_hung_job(tmp_path):
    run, release = tmp_path / "run", tmp_path / "release"
    command = [*mpirun(2), build_ring(tmp_path / "ring"), "300", release]
    job = subprocess.Popen([LAGLINE, "run", "-o", run, "--", *command], env=environment())
    yield run, release
    release.touch()
    assert job.wait(TIMEOUT_S) == 0


def test_a_hang_is_shown_in_a_log_and_on_a_terminal(hung):
    run, release = hung
    log = subprocess.Popen([LAGLINE, "watch", run], stdout=subprocess.PIPE)
    lines = read_until(log.stdout.fileno(), r"in MPI_Bcast.*leads back to rank 1")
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


def test_a_finished_run_gets_its_summary(tmp_path):
    simulate(tmp_path / "run", "hog=1:2:4:0.5")
    summary = lagline("report", tmp_path / "run", "--summary").stdout
    assert lagline("watch", tmp_path / "run").stdout == summary


def test_bad_input_gets_a_remedy(tmp_path):
    assert "does not exist" in lagline("watch", tmp_path / "none", status=1).stderr
    assert "0.05" in lagline("watch", tmp_path, "--interval", "0", status=2).stderr
