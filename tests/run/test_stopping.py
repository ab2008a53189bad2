"""`lagline run` is stopped while its command is, and no longer."""

import os
import pty
import re
import select
import shlex
import signal
import sys
from pathlib import Path

import pytest
from run.subjects import kill_session, processes_of_session, started, wait_until
from support import LAGLINE, TIMEOUT_S, environment

STOPS = [signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU]


class Shell:
    """An interactive bash on a terminal."""

    def __init__(self, folder):
        self.pid, self.terminal = pty.fork()
        if self.pid == 0:
            for number in STOPS[1:]:
                signal.signal(number, signal.SIG_DFL)
            os.chdir(folder)
            env = environment({"PS1": "prompt> ", "TERM": "dumb", "LC_ALL": "C", "HISTFILE": ""})
            os.execvpe("bash", ["bash", "--norc", "--noediting", "-i"], env)
        self.unread = ""
        self.expect("prompt> ")

    def type(self, text):
        os.write(self.terminal, text.encode())

    def expect(self, pattern):
        while not (found := re.search(pattern, self.unread, re.DOTALL)):
            assert select.select([self.terminal], [], [], TIMEOUT_S)[0], self.unread
            self.unread += os.read(self.terminal, 4096).decode()
        self.unread = self.unread[found.end() :]  # noqa: E203
        return found

    def start(self, *command):
        self.type(shlex.join([str(LAGLINE), "run", "-q", "-o", "run", *command]) + "\n")

    def status(self):
        """Of the last command, once the prompt is back."""
        self.expect("prompt> ")
        self.type("echo status $?\n")
        return int(self.expect(r"status (\d+)\r\nprompt> ")[1])


@pytest.fixture
def shell(tmp_path):
    shell = Shell(tmp_path)
    yield shell
    kill_session(shell.pid)
    os.waitpid(shell.pid, 0)
    os.close(shell.terminal)


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


@pytest.mark.parametrize("number", STOPS, ids=lambda number: number.name)
def test_a_command_that_stops_itself_gives_the_prompt_back(shell, number):
    stop = f"kill -{int(number)} $$"
    shell.start("sh", "-c", f"{stop}; {stop}; read word; exit $word")
    assert shell.status() == 128 + number
    shell.type("fg\n")
    assert shell.status() == 128 + number
    shell.type("fg\n7\n")
    assert shell.status() == 7


@pytest.mark.parametrize("words", ["bg", "kill -CONT %1", "kill -CONT $(jobs -p)"])
def test_it_goes_on_in_the_background(shell, tmp_path, words):
    shell.start("sh", "-c", "kill -STOP $$; touch done")
    assert shell.status() == 128 + signal.SIGSTOP
    shell.type(words + "\n")
    wait_until(lambda: processes_of_session(shell.pid) == [shell.pid])
    assert (tmp_path / "done").exists()


def test_control_z_stops_the_job_unless_the_command_declines(shell):
    script = """import signal
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTSTP})
print("round", 1)
signal.sigwait({signal.SIGTSTP})
signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTSTP})
print("round", input())
exit(int(input()))"""
    shell.start(sys.executable, "-c", script)
    shell.expect("round 1")
    shell.type("\x1a2\n")
    shell.expect("round 2")
    shell.type("\x1a")
    assert shell.status() == 128 + signal.SIGTSTP
    shell.type("fg\n7\n")
    assert shell.status() == 7


def test_a_background_job_that_reads_the_terminal_waits_for_fg(shell):
    shell.type(f"{shlex.quote(str(LAGLINE))} run -q -o run sh -c 'read word; exit $word' &\n")
    pid = shell.expect(r"\[1\] (\d+)\r\n.*prompt> ")[1]
    wait_until(lambda: state_of(pid) == "T")
    shell.type("jobs\n")
    shell.expect("Stopped.*prompt> ")
    shell.type("fg\n7\n")
    assert shell.status() == 7


@pytest.mark.parametrize("last, status", [(signal.SIGCONT, 7), (signal.SIGKILL, -signal.SIGKILL)])
def test_the_command_alone_is_stopped_and_continued_or_killed(run, last, status):
    script = "echo $$; read word; exit $word"
    with started(LAGLINE, "run", "-q", "-o", run, "sh", "-c", script, stdin=-1) as job:
        command = int(job.stdout.readline())
        # A SIGCONT for either must reach both, whoever had the one before.
        for target in [command, job.pid, -job.pid, job.pid, command]:
            os.kill(command, signal.SIGSTOP)
            wait_until(lambda: state_of(job.pid) == "T")
            os.kill(target, signal.SIGCONT)
            wait_until(lambda: state_of(job.pid) == state_of(command) == "S")
        os.kill(command, signal.SIGSTOP)
        wait_until(lambda: state_of(job.pid) == "T")
        print(7, file=job.stdin, flush=True)
        os.kill(command, last)
        assert job.wait(TIMEOUT_S) == status
        wait_until(lambda: not processes_of_session(job.pid))
