"""Jobs in Apptainer containers, with `lagline run` outside and inside."""

import pytest
from harm.subjects import (
    FOLDER,
    built,
    compare,
    file_of,
    hot_functions,
    mpi_program,
    needs,
    open_folder,
    recording,
    skip_without_perf,
    soon,
)
from run.subjects import observers_of
from support import calls_of, execute, mpirun, report

pytestmark = needs("apptainer")
on_each_isolation = pytest.mark.parametrize(
    "options", [[], ["--pid"], ["--contain"]], ids=["plain", "pid", "contain"]
)


@pytest.fixture(scope="module")
def image():
    """A sandbox image of mount points: its programs are the host's, so nothing is downloaded."""
    root = open_folder()
    for name in ["usr", "etc", "tmp", "var/tmp", "proc", "sys", "dev"]:
        (root / name).mkdir(parents=True)
    for name in ["bin", "sbin", "lib", "lib64"]:
        (root / name).symlink_to(f"usr/{name}")
    return root


@pytest.fixture
def container(user, image):
    """Gives the words that run a command in the image, as a user without privileges does."""

    def words(options):
        home = user.run.parent
        mounts = ["--bind", f"/usr,/etc,{FOLDER.name}", "--home", home, "--pwd", home]
        return ["apptainer", "--silent", "exec", "--userns", *mounts, *options, image]

    trial = execute(*user.under, *words([]), "true", status=None, cwd=user.run.parent)
    if trial.returncode != 0:
        pytest.skip(f"Apptainer does not run here: {trial.stderr.strip()}")
    return words


@on_each_isolation
def test_lagline_outside(user, container, options):
    command = [*container(options), built("process.c"), "look"]
    seen = compare(user.run, *command, under=user.under, lagline=user.lagline)
    assert seen.count("threads: 1\n") == seen.count("children: none\n") == 2
    document = report(user.run)
    assert file_of(document, "data")["write_bytes"] == 100
    assert document["complete"], document["problems"]
    soon(lambda: not observers_of(user.run), "the observer has ended")


@on_each_isolation
def test_lagline_inside_each_ranks_container(user, container, options):
    skip_without_perf(user.under)
    home = user.run.parent
    # Open MPI's shared memory needs the ranks to share /dev/shm and to differ in their pids.
    env = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
    rank = [*container(options), *recording(user.run, lagline=user.lagline), mpi_program(), "work"]
    result = execute(*user.under, *mpirun(2), *rank, cwd=home, env=env)
    assert (result.stdout, result.stderr) == (2 * "work done\n", "")
    document = report(user.run)
    assert document["complete"], document["problems"]
    assert [calls_of(document, rank)["MPI_Allreduce"]["count"] for rank in [0, 1]] == [100, 100]
    assert "hot_loop" in hot_functions(document)
    soon(lambda: not observers_of(user.run), "the observer has ended")
