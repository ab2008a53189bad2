"""Python's lines behind a GPU's work and behind its idle time, on the test double."""

import sys

import pytest
from gpu_support import DOUBLE, HERE, double, findings_of, kernel_of
from python.interpreters import UNREADABLE, every_python
from support import record

PROGRAM = HERE / "programs" / "launches.py"


def line_of(comment, program=PROGRAM):
    lines = program.read_text().splitlines()
    return 1 + next(index for index, line in enumerate(lines) if line.endswith(f"# {comment}"))


@every_python
def test_kernels_and_idle_time_have_their_lines(tmp_path, python):
    _, document = record(tmp_path / "run", python, PROGRAM, DOUBLE, env=double())
    lines = kernel_of(document, "matmul")["lines"]
    assert [(each["function"], each["line"]) for each in lines] == [
        (name, line_of(name)) for name in ("forward", "backward")
    ]
    assert [each["time_s"] for each in lines] == pytest.approx([0.3, 0.1], rel=0.3)
    assert kernel_of(document, "update")["launched_at"]["line"] == line_of("update")
    assert document["steps"]["count"] == 100

    (device,) = document["devices"]
    idle = document["gpu_idle"]
    first = next(each for each in idle if each["cause"] != "preempted")
    assert (first["cause"], first["function"]) == ("gpu-idle", "augment")
    assert sum(each["time_s"] for each in idle) == pytest.approx(device["starved_s"], rel=0.15)
    assert findings_of(document, "gpu-idle")[0]["where"]["function"] == "augment"


def test_kernels_that_are_mostly_counted_have_their_lines(tmp_path):
    program = HERE / "programs" / "fast_launches.py"
    _, document = record(tmp_path / "run", sys.executable, program, DOUBLE, env=double())
    kernel = kernel_of(document, "short")
    shares = {each["line"]: each["time_s"] / kernel["time_s"] for each in kernel["lines"]}
    wanted = {line_of("often", program): 0.75, line_of("seldom", program): 0.25}
    assert shares == pytest.approx(wanted, abs=0.1)


def test_a_loop_of_single_launches_is_told_its_count_of_kernels(tmp_path):
    program = HERE / "programs" / "single_launches.py"
    _, document = record(tmp_path / "run", sys.executable, program, DOUBLE, env=double())
    assert ": 60,000 kernels of " in findings_of(document, "gpu-idle")[0]["evidence"]


@pytest.mark.parametrize("python", UNREADABLE)
def test_an_unknown_python_only_lacks_the_lines(tmp_path, python):
    _, document = record(tmp_path / "run", python, PROGRAM, DOUBLE, env=double())
    matmul = kernel_of(document, "matmul")
    assert document["complete"] and matmul["count"] == 200 and not matmul.get("lines")
