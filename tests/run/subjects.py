"""The programs that these tests record, and ways to watch them."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from support import BUILD, TIMEOUT_S, environment, execute

HOSTILE = BUILD / "tests" / "run" / "hostile"
DISTURBED = BUILD / "tests" / "run" / "disturbed"
PROGRAMS = Path(__file__).parent / "programs"
# Makes root heed permissions as any user does.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


def build_ending(folder):
    program = folder / "ending"
    execute("mpicc.openmpi", "-O1", "-g", "-o", program, PROGRAMS / "ending.c")
    return program


def with_own_mounts(script, folder):
    unshare = ["unshare", "--map-root-user", "--mount"]
    if execute(*unshare, "mount", "-t", "tmpfs", "none", folder, status=None).returncode != 0:
        pytest.skip("needs a mount namespace")
    return execute(*unshare, "sh", "-ec", script, cwd=folder)


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def processes_of_session(session):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = stat.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        if int(fields[3]) == session and (fields[0] != "Z" or int(fields[17]) > 1):
            found.append(int(stat.parent.name))
    return found


def kill_session(session):
    for pid in processes_of_session(session):
        try:
            os.kill(pid, signal.SIGKILL)
        except ProcessLookupError:
            pass


def observers_of(run):
    """The pids of this job's observers. One that has ended has no command line."""
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            program, *words = os.fsdecode(file.read_bytes()).split("\0")
            if program.endswith("lagline-observer") and words[:1] == [str(run)]:
                found.append(int(file.parent.name))
    return found


def signal_observers(run, number):
    for pid in observers_of(run):
        with suppress(ProcessLookupError):
            os.kill(pid, number)


@contextmanager
def started(*command, env=None, **options):
    """A command in a session of its own, of which nothing is left afterwards."""
    process = subprocess.Popen(
        [str(word) for word in command],
        env=environment(env),
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options},
        start_new_session=True,
    )
    try:
        yield process
    finally:
        kill_session(process.pid)
        process.communicate()


def mappings_of(run):
    """The live mappings that belong to a run: each holds its file's path."""
    found = []
    for mapping in Path("/dev/shm").glob("lagline-*"):
        try:
            with mapping.open("rb") as file:
                if os.fsencode(f"{run}/") in file.read(4096):
                    found.append(mapping)
        except OSError:
            continue
    return found


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def counts(document, domain="user"):
    """The counts of all ranks, by name."""
    total = {}
    for row in document["calls"]:
        if row["domain"] == domain:
            total[row["name"]] = total.get(row["name"], 0) + row["count"]
    return total
