"""The process is the program's own: its threads, children, descriptors, identity and end."""

import pytest
from harm.subjects import (
    as_pid_1,
    built,
    compare,
    file_of,
    needs_root,
    same_as_alone,
    unshared,
)
from run.subjects import counts
from support import report

# A SIGCHLD from before `main` then stays pending.
BLOCKING_SIGCHLD = ["env", "--block-signal=CHLD"]


@pytest.fixture
def program():
    return built("process.c")


def assert_all_is_counted(document):
    assert file_of(document, "data")["write_bytes"] == 100
    assert document["complete"], document["problems"]


@pytest.mark.parametrize("mode", ["exit", "exit-both", "exit-group"])
def test_an_exit_by_a_bare_system_call(run, program, mode):
    document = same_as_alone(run, program, mode, status=3)
    assert file_of(document, "data")["write_bytes"] == counts(document, "io")["write"] == 100


@needs_root
@pytest.mark.parametrize("change", ["capabilities", "jail"])
def test_dropping_privileges(run, program, change):
    assert_all_is_counted(same_as_alone(run, program, "change", change))


@pytest.mark.parametrize(
    "change, kind",
    [("unshare", "--user"), ("bare-unshare", "--user"), ("setns", "--mount"), ("pids", "--pid")],
)
def test_recording_goes_on_in_a_new_namespace(run, program, change, kind):
    unshared(kind)
    assert_all_is_counted(same_as_alone(run, program, "change", change))


@pytest.mark.parametrize("mode", ["look", "look-in-child"])
def test_it_gains_no_thread_child_descriptor_or_signal(run, program, mode):
    seen = compare(run, *BLOCKING_SIGCHLD, program, mode)
    assert seen.count("threads: 1\n") == seen.count("children: none\n") == 2
    assert "pending" not in seen
    assert_all_is_counted(report(run))


def test_closed_standard_streams_stay_closed(run, program):
    closing = ["sh", "-c", 'exec "$@" <&- 2>&-', "sh"]
    assert "descriptors: 0 1\n" in compare(run, program, "look", under=closing)
    assert_all_is_counted(report(run))


def test_a_subreaper_adopts_only_its_own(run, program):
    assert "reaped 2\n" in compare(run, program, "reap")
    assert_all_is_counted(report(run))


def test_pid_1_adopts_only_its_own(run, program):
    assert "reaped 2\n" in compare(run, *as_pid_1(), program, "reap")
    assert file_of(report(run), "data")["write_bytes"] == 100


def test_lagline_as_a_containers_first_process(run, program):
    assert "reaped 2\n" in compare(run, program, "reap", under=as_pid_1())
    assert_all_is_counted(report(run))
