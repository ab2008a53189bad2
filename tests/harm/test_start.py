"""Programs that start alone also start when they are recorded."""

import resource

import pytest
from harm.subjects import after, built, file_of, needs, same_as_alone
from run.subjects import counts


@needs("gfortran")
def test_a_large_threadprivate_array(run):
    program = built("threadprivate.f90", "-fopenmp", compiler="gfortran")
    limit = after("ulimit -s 8192")
    document = same_as_alone(run, program, under=limit, env={"OMP_STACKSIZE": "32M"})
    assert document["complete"]
    assert [region["count"] for region in document["parallel_regions"]] == [1]


# With no limit, a thread's default stack is 2 MB.
@pytest.mark.parametrize("stack, size", [("unlimited", 2_100_000), ("8192", 9_600_000)])
def test_more_thread_local_data_than_a_default_stack(run, stack, size):
    if stack == "unlimited" and resource.getrlimit(resource.RLIMIT_STACK)[1] >= 0:
        pytest.skip("the stack has a hard limit")
    program = built("thread_local.c", f"-DBYTES={size}")
    document = same_as_alone(run, program, under=after(f"ulimit -s {stack}"))
    assert document["complete"] and file_of(document, "data")["write_bytes"] == 100


@needs("valgrind")
def test_valgrind_finds_no_error(run):
    program = built("thread_local.c", "-DBYTES=100")
    # The log also gets a remark, which is no error, on how the unwinder tests an address.
    document = same_as_alone(run, "valgrind", "--log-file=log", "--error-exitcode=7", program)
    assert "ERROR SUMMARY: 0 errors" in (run.parent / "log").read_text()
    assert counts(document, "io")["write"] == 100
