"""`lagline run` is invisible to whoever runs it: streams, terminal, signals and status."""

import os
import pty
import signal
import sys

import pytest
from run.subjects import processes_of_session, started, wait_until
from support import LAGLINE, TIMEOUT_S, execute, lagline

# Counts one signal, and prints the count when another arrives.
COUNTER = """
import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGRTMIN, signal.SIGRTMAX})
print("ready", flush=True)
count = 0
while signal.sigwait({signal.SIGRTMIN, signal.SIGRTMAX}) == signal.SIGRTMIN:
    count += 1
print(count)
"""


@pytest.mark.parametrize("status", [0, 1, 2, 77, 255])
def test_exit_status(run, status):
    assert lagline("run", "-o", run, "sh", "-c", f"exit {status}", status=None).returncode == status


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL, signal.SIGSEGV])
def test_death_by_signal(run, number):
    script = f"ulimit -c 0; kill -{int(number)} $$"
    assert lagline("run", "-o", run, "sh", "-c", script, status=None).returncode == -number


def test_streams_are_the_commands_own(run):
    result = lagline("run", "-q", "-o", run, "sh", "-c", "tr a-z A-Z; echo oops >&2", input="abc\n")
    assert (result.stdout, result.stderr) == ("ABC\n", "oops\n")


def test_descriptors_mask_and_ignored_signals_are_inherited_unchanged(run):
    def unusual():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})

    # Signal 33, in the first half of each mask, is glibc's own in any process with two threads.
    signals = ["sed", "-nE", "/^SigBlk/p; s/^Sig(Ign|Cgt):\t.{8}//p", "/proc/self/status"]
    for number, command in enumerate([signals, ["ls", "/proc/self/fd"]]):
        bare = execute(*command, preexec_fn=unusual).stdout
        assert lagline("run", "-o", run / str(number), *command, preexec_fn=unusual).stdout == bare


def test_a_pipe_ends_when_the_command_closes_it(run):
    with started(LAGLINE, "run", "-o", run, "sh", "-c", "echo last; exec sleep 600 >&-") as job:
        assert job.stdout.read() == "last\n"
        assert job.poll() is None


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_exactly_once(run, send):
    # Real-time signals queue, so a doubled one cannot hide.
    with started(LAGLINE, "run", "-q", "-o", run, sys.executable, "-c", COUNTER) as job:
        assert job.stdout.readline() == "ready\n"
        wait_until(lambda: len(processes_of_session(job.pid)) == 3)
        for _ in range(3):
            send(job.pid, signal.SIGRTMIN)
        os.kill(job.pid, signal.SIGRTMAX)
        assert job.communicate(timeout=TIMEOUT_S) == ("3\n", "")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_ending_lagline_ends_the_job_and_leaves_no_process(run, number):
    with started(LAGLINE, "run", "-o", run, "sh", "-c", "echo ready; exec sleep 600") as job:
        job.stdout.readline()
        job.send_signal(number)
        assert job.wait(TIMEOUT_S) == -number
        wait_until(lambda: not processes_of_session(job.pid))


def test_the_terminal_is_the_commands(run):
    script = "trap 'echo caught; exit 9' INT; test -t 0 && echo tty; while :; do sleep 0.1; done"
    pid, terminal = pty.fork()
    if pid == 0:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.execv(LAGLINE, [LAGLINE, "run", "-q", "-o", run, "sh", "-c", script])
    with os.fdopen(terminal, "r+b", buffering=0) as screen:
        assert screen.readline() == b"tty\r\n"
        screen.write(b"\x03")
        assert screen.readline().endswith(b"caught\r\n")
        assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 9
