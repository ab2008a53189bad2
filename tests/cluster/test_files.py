"""Packing, merging, and what a run asks of the file system."""

import os
import random
import re
import resource
import shutil
import subprocess
from collections import Counter

import pytest
from cluster.staging import exchange
from mpi.installations import OPEN_MPI
from run.subjects import contents, started
from simulator import simulate
from support import LAGLINE, TIMEOUT_S, environment, execute, lagline, mpirun, report


@pytest.fixture
def run(tmp_path):
    simulate(tmp_path / "run", "ranks=4", "seconds=2", "trace=1", "skew=0.5", "hog=1:0.5:1.5:0.5")
    return tmp_path / "run"


def error_of(*arguments, **options):
    (line,) = lagline(*arguments, status=1, **options).stderr.splitlines()
    return line


def test_every_command_reads_a_pack_as_it_reads_the_folder(run, tmp_path):
    def outputs(path):
        trace = tmp_path / f"{path.name}.perfetto"
        lagline("export", path, "--format", "perfetto", "-o", trace)
        commands = [["report", "--json"], ["graph"], ["watch"], ["diff", "--json", path]]
        texts = [lagline(*words, path).stdout.replace(str(path), "RUN") for words in commands]
        return [*texts, trace.read_bytes()]

    files, expected = contents(run), outputs(run)
    lagline("pack", f"{run}/", "--remove")
    assert not run.exists()
    assert outputs(tmp_path / "run.lagline") == expected
    run.mkdir()
    execute("tar", "xf", tmp_path / "run.lagline", "-C", run)
    assert files.items() <= contents(run).items()


def test_a_folder_that_tar_packed_is_read(run, tmp_path):
    execute("tar", "cf", "run.tar", "run", cwd=tmp_path)
    assert report(tmp_path / "run.tar") == report(run)


def test_a_damaged_pack_is_never_taken_for_a_whole_one(run, tmp_path):
    lagline("pack", run)
    whole, expected = (tmp_path / "run.lagline").read_bytes(), report(run)
    chance = random.Random(1)
    headers = [found.start() - 257 for found in re.finditer(b"ustar", whole)]
    damaged = [whole[:size] for size in [0, 100, headers[2], len(whole) // 2, len(whole) - 1024]]
    damaged += [whole[:at] + bytes(512) + whole[at + 512 :] for at in headers]
    damaged.append(whole[: headers[-2]].ljust(len(whole), b"\0"))
    for at in chance.sample(range(len(whole)), 15):
        damaged.append(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
    for content in damaged:
        (tmp_path / "bad").write_bytes(content)
        result = lagline("report", tmp_path / "bad", "--summary", status=None)
        if result.returncode == 1:
            assert len(result.stderr.splitlines()) == 1
        elif "incomplete" not in result.stdout:
            assert report(tmp_path / "bad") == expected


def test_nothing_is_lost_if_packing_fails(run, tmp_path):
    files = contents(run)

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    assert "nothing is lost" in error_of("pack", run, "--remove", preexec_fn=small_disk)
    assert os.listdir(tmp_path) == ["run"]
    (tmp_path / "run.lagline").write_text("mine")
    assert "exists" in error_of("pack", run, "--remove")
    assert (tmp_path / "run.lagline").read_text() == "mine" and contents(run) == files


def test_a_job_that_still_runs_is_not_packed(tmp_path):
    run = tmp_path / "run"
    command = [LAGLINE, "run", "-q", "-o", run, "--", "cat"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment()
    ) as job:
        job.stdin.write(b"ready\n")
        job.stdin.flush()
        job.stdout.readline()
        assert "still being written" in error_of("pack", run, "--remove")
    lagline("pack", run)


def test_a_job_between_two_steps_is_not_packed(tmp_path):
    run = tmp_path / "run"
    command = [LAGLINE, "run", "-q", "-o", run, "--skip", "sh", "--", "sh", "-c", "echo; read _"]
    with started(*command, stdin=subprocess.PIPE) as job:
        job.stdout.readline()
        assert "still being written" in error_of("pack", run, "--remove")
        job.stdin.write("\n")
        job.stdin.flush()
        assert job.wait(TIMEOUT_S) == 0
    lagline("pack", run, "--remove")


def test_a_tar_with_more_than_a_run_is_not_mixed_up_or_removed(run, tmp_path):
    simulate(tmp_path / "other", "seconds=1")
    execute("tar", "cf", "both.tar", "run", "other", cwd=tmp_path)
    assert "holds 2 runs" in error_of("report", tmp_path / "both.tar")
    (run / "results.txt").write_text("mine")
    execute("tar", "cf", "job.tar", "run", cwd=tmp_path)
    assert "is kept" in lagline("merge", "job.tar", "-o", "merged", "--remove", cwd=tmp_path).stderr
    assert report(tmp_path / "merged") == report(tmp_path / "job.tar")


def test_no_output_replaces_a_runs_records(run, tmp_path):
    lagline("pack", run)
    pack, files = tmp_path / "run.lagline", contents(run)
    packed = pack.read_bytes()
    (tmp_path / "link").symlink_to(pack)
    for path in [pack, tmp_path / "link", run / "lagline-run.txt", next(run.glob("*.process"))]:
        assert "a run's records" in error_of("export", pack, "--format", "csv", "-o", path)
        assert "a run's records" in error_of("report", "--html", path, run)
    assert pack.read_bytes() == packed and contents(run) == files
    lagline("report", run, "--html", run / "page.html")


def test_parts_merge_in_any_order_and_more_than_once(run, tmp_path):
    files = sorted(run.glob("*.process"))
    first = shutil.copytree(run, tmp_path / "first", ignore=shutil.ignore_patterns(files[0].name))
    second = shutil.copytree(run, tmp_path / "second", ignore=shutil.ignore_patterns(files[1].name))
    os.truncate(first / files[2].name, files[2].stat().st_size // 2)
    lagline("pack", second, "--remove")
    for name, parts in [
        ("one", [first, f"{second}.lagline"]),
        ("other", [f"{second}.lagline", first, first]),
    ]:
        lagline("merge", *parts, "-o", tmp_path / name)
        assert report(tmp_path / name) == report(run)


def test_runs_of_different_jobs_do_not_merge(run, tmp_path):
    lagline("run", "-o", tmp_path / "other", "--", "true")
    files = contents(run)
    assert "different jobs" in error_of("merge", run, tmp_path / "other", "-o", tmp_path / "both")
    assert "another job" in error_of("merge", tmp_path / "other", "-o", run, "--remove")
    assert contents(run) == files and (tmp_path / "other").exists()


def test_ranks_only_append_take_no_lock_and_leave_the_folder_to_the_first(tmp_path):
    if execute("strace", "true", status=None).returncode != 0:
        pytest.skip("strace may not trace here")
    calls = "openat,write,pwrite64,lseek,ftruncate,flock,fcntl,fsync,getdents64"
    options = f"-f -qq -y --seccomp-bpf -e trace={calls}"
    traced = f'exec strace {options} -o "calls-$OMPI_COMM_WORLD_RANK" "$@"'
    record = [LAGLINE, "run", "-o", "the-run", "--", exchange(OPEN_MPI), "halo", 300]
    execute(*mpirun(3), "sh", "-c", traced, "sh", *record, cwd=tmp_path)
    document = report(tmp_path / "the-run")
    assert document["complete"] and len(os.listdir(tmp_path / "the-run")) == 3 + 2

    appends = Counter()
    for rank in range(3):
        lines = [
            line
            for line in (tmp_path / f"calls-{rank}").read_text().splitlines()
            if "the-run" in line
        ]
        counts = Counter(line.split()[1].split("(")[0] for line in lines)
        assert not {"flock", "pwrite64", "lseek", "ftruncate", "fsync"} & counts.keys()
        assert not any("F_SETLK" in line or "F_OFD" in line for line in lines)
        # One of the ranks has started the observer, which writes for all.
        appends.update(re.findall(r"write\(\d+<([^>]*\.process)>", "\n".join(lines)))
        reads = "\n".join(line for line in lines if "O_RDONLY" in line)
        assert len(set(re.findall(r"[\w-]+\.process", reads))) == (3 if rank == 0 else 0)
    assert len(appends) == 3
    assert all(2 <= count <= 5 + 1.2 * document["wall_s"] for count in appends.values())
