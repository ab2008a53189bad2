"""Which processes are recorded, and that the others are left as they were."""

import sys

import pytest
from run.subjects import HOSTILE, counts, mappings_of
from support import execute, mpirun, record


def files_in(run):
    return len(list(run.glob("*.process")))


def test_a_scripts_tools_leave_no_record(run):
    script = (
        "for i in $(seq 20); do echo $i | sed s/1/2/ | od >/dev/null; done; od -v /dev/zero | head"
    )
    _, document = record(run, "bash", "-c", script)
    assert (files_in(run), document["ranks"], mappings_of(run)) == (0, [], [])


def test_a_tool_is_recorded_when_it_is_the_command(run):
    _, document = record(run, "nice", "env", "sed", "-n", "1q", "/etc/passwd")
    assert files_in(run) == 1 and document["ranks"][0]["executable"].endswith("/sed")


def test_the_users_own_program_is_recorded_within_a_script(run):
    _, document = record(run, "sh", "-c", f"{HOSTILE} plain; true")
    assert files_in(run) == 1 and document["ranks"][0]["executable"] == str(HOSTILE)


def test_a_system_program_is_recorded_once_it_works_hard(run):
    work = "import time\nwhile time.process_time() < 0.5: pass"
    python = "/usr/bin/python3"
    _, document = record(run, "sh", "-c", f"{python} -Sc pass; {python} -Sc '{work}'; true")
    assert files_in(run) == 1 and document["complete"]
    assert document["ranks"][0]["wall_s"] > 0.45


def test_a_rank_is_recorded_however_little_it_does(run):
    _, document = record(run, *mpirun(2), "/usr/bin/python3", "-Sc", "pass")
    assert [rank["rank"] for rank in document["ranks"]] == [0, 1] and document["complete"]


def test_only_overrides_the_choice(run):
    record(run, "sh", "-c", "sed 1q /etc/passwd; od /etc/passwd; true", flags=["--only", "sed"])
    assert files_in(run) == 1


@pytest.mark.parametrize("way", ["unshare", "setns"])
def test_a_program_can_enter_a_user_namespace(run, way):
    source = {
        "unshare": "print(libc.unshare(USER))",
        "setns": "child = subprocess.Popen(['unshare', '-U', 'sh', '-c', 'echo; read x'],"
        " stdin=-1, stdout=-1); child.stdout.readline();"
        "print(libc.setns(os.open(f'/proc/{child.pid}/ns/user', 0), USER))",
    }[way]
    prelude = "import ctypes, os, subprocess; libc = ctypes.CDLL(None); USER = 0x10000000;"
    command = [sys.executable, "-c", prelude + source]
    if execute(*command, status=None).stdout != "0\n":
        pytest.skip("user namespaces are forbidden here")
    result, document = record(run, *command)
    assert result.stdout == "0\n"
    assert document["complete"] and mappings_of(run) == []


def test_calls_after_the_main_thread_has_exited_are_recorded(run):
    result, document = record(run, HOSTILE, "pthread_exit")
    assert result.stdout == "the last thread ends\n"
    assert document["complete"] and counts(document) == {"main": 1, "late": 4}


def test_children_that_are_ended_as_they_start_leave_no_mapping(run):
    source = """if True:
        import os, signal, time
        for i in range(40):
            if (child := os.fork()) == 0:
                open("/etc/passwd").read()
                time.sleep(60)
            time.sleep(i * 1e-4)
            os.kill(child, signal.SIGTERM)
            os.wait()"""
    record(run, sys.executable, "-c", source)
    assert mappings_of(run) == []
