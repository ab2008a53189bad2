"""Nothing that is written from a run is more readable than the run, or leads out of it."""

import os
import re
import shutil
import struct
import tarfile
import tempfile
from pathlib import Path

import pytest
from run.subjects import UNPRIVILEGED, contents
from simulator import simulate
from support import LAGLINE, execute, lagline, report

FORMATS = ["perfetto", "otf2", "sqlite", "csv", "folded"]
OUTPUTS = {
    "pack": "pack $0 -o $1",
    "merge": "merge $0 -o $1",
    "page": "report $0 --html $1",
    **{kind: f"export $0 --format {kind} -o $1" for kind in FORMATS},
    "report >": "report $0 --json > $1",
    "graph >": "graph $0 > $1",
    "diff >": "diff $0 $0 > $1",
    "diff page": "diff $0 $0 --html $1",
    "list >": "list $0 > $1",
    "watch >": "watch $0 > $1",
    "export >": "export $0 --format csv -o - > $1",
}
on_each_output = pytest.mark.parametrize("kind", OUTPUTS)
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="gives files to other users and groups")
STRANGER = 54321


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    run = tmp_path_factory.mktemp("privacy") / "run"
    simulate(run, "ranks=2", "seconds=0.5", "trace=1")
    return run


@pytest.fixture
def run(original, tmp_path):
    return set_modes(shutil.copytree(original, tmp_path / "run"), 0o755, 0o644)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def set_modes(run, folder, files):
    for file in run.iterdir():
        file.chmod(files)
    run.chmod(folder)
    return run


def write(kind, run, out, before=(), umask=0o022, status=0):
    words = ["sh", "-c", f'exec "$2" {OUTPUTS[kind]}', run, out, LAGLINE]
    result = execute(*before, *words, umask=umask, status=None)
    if "this build has no OTF2" in result.stderr:
        pytest.skip("built without OTF2")
    assert result.returncode == status, result.stderr
    return result


def assert_mode(out, mode):
    """Of a file, or of a folder and all in it."""
    for path in [out, *out.rglob("*")]:
        expected = mode | (mode & 0o444) >> 2 if path.is_dir() else mode
        assert oct(path.stat().st_mode & 0o777) == oct(expected), path


def set_access_list(path, kind, user, group, stranger, others):
    entries = [(1, user, 0), (2, stranger, STRANGER), (4, group, 0), (16, group | stranger, 0)]
    packed = b"".join(struct.pack("<HHI", *entry) for entry in [*entries, (32, others, 0)])
    try:
        os.setxattr(path, f"system.posix_acl_{kind}", struct.pack("<I", 2) + packed)
    except OSError:
        pytest.skip("this file system has no access lists")


@on_each_output
@pytest.mark.parametrize(
    "folder, files, expected",
    [(0o755, 0o644, 0o644), (0o700, 0o644, 0o600), (0o755, 0o600, 0o600), (0o750, 0o644, 0o640)],
    ids=oct,
)
def test_an_output_has_the_runs_readers(run, out, kind, folder, files, expected):
    write(kind, set_modes(run, folder, files), out)
    assert_mode(out, expected)


@pytest.mark.parametrize("kind", [kind for kind in OUTPUTS if ">" not in kind])
def test_it_is_closed_from_its_first_byte(run, out, tmp_path, kind):
    if execute("strace", "true", status=None).returncode != 0:
        pytest.skip("strace may not trace here")
    run.chmod(0o700)
    log = tmp_path / "calls"
    write(kind, run, out, before=["strace", "-f", "-o", log, "-e", "trace=/open|creat|mkdir|chmod"])
    made = r"(?:mkdir|O_CREAT|chmod).*, (0\d+)\) += \d"
    first, *later = [line for line in log.read_text().splitlines() if re.search(made, line)]
    # The rest lies in the folder, or opens the same file again.
    for line in [first, *(line for line in later if "chmod" in line)]:
        assert int(re.search(made, line)[1], 8) & 0o077 == 0, line


@pytest.mark.parametrize("kind", ["pack", "merge", "page", "otf2"])
def test_the_umask_still_counts(run, out, kind):
    write(kind, set_modes(run, 0o770, 0o660), out, umask=0o077)
    assert_mode(out, 0o600)


def test_one_private_file_or_run_is_enough(run, out, tmp_path):
    private = shutil.copytree(run, tmp_path / "private")
    max(private.glob("*.process")).chmod(0o600)
    for number, words in enumerate(["diff run private", "report run private"]):
        execute("sh", "-c", f'"$0" {words} > {number}', LAGLINE, cwd=tmp_path, umask=0o022)
        assert_mode(tmp_path / str(number), 0o600)
    lagline("merge", run, private, "-o", out, umask=0o022)
    assert_mode(out, 0o600)


@pytest.mark.parametrize("mode, outside", [(0o700, 0o600), (0o750, 0o640), (0o711, 0o644)], ids=oct)
def test_a_folder_above_the_run_counts_once_the_output_leaves_it(run, out, mode, outside):
    # The tests' own folders are private.
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        public, home = Path(name), Path(name, "home")
        home.mkdir()
        public.chmod(0o755)
        home.chmod(mode)
        (public / "link").symlink_to(shutil.copytree(run, home / "run"))
        for path, expected in [(home / "out", 0o644), (out, 0o644), (public / "out", outside)]:
            write("page", public / "link", path)
            assert_mode(path, expected)


@needs_root
@pytest.mark.parametrize("kind", ["pack", "merge", "page", "otf2"])
@pytest.mark.parametrize("mode", [0o750, 0o705], ids=oct)
def test_another_group_is_not_the_runs(run, out, kind, mode):
    os.chown(run, -1, STRANGER)
    run.chmod(mode)
    write(kind, run, out)
    assert_mode(out, 0o600)


@pytest.mark.parametrize("group, stranger, others", [(0, 5, 0), (5, 0, 5)])
def test_the_runs_access_list_counts(run, out, group, stranger, others):
    set_access_list(run, "access", 7, group, stranger, others)
    write("pack", run, out)
    assert_mode(out, 0o600)


def test_an_access_list_that_the_output_inherits_lets_nobody_in(run, out):
    out.mkdir()
    set_access_list(out, "default", 7, 5, 5, 5)
    run.chmod(0o750)
    write("page", run, out / "page")
    assert_mode(out / "page", 0o600)


@pytest.mark.parametrize("mode, expected", [(0o755, 0o644), (0o750, 0o600)], ids=oct)
def test_the_modes_inside_a_pack(run, out, mode, expected):
    run.chmod(mode)
    write("pack", run, out)
    with tarfile.open(out) as pack:
        assert {member.mode for member in pack} == {expected}


def test_a_private_pack_gives_a_private_page(run, out, tmp_path):
    write("pack", run, tmp_path / "pack")
    (tmp_path / "pack").chmod(0o600)
    write("page", tmp_path / "pack", out)
    assert_mode(out, 0o600)


@pytest.mark.parametrize("there", ["file", "link", "link to nothing", "folder"])
def test_what_is_there_already_is_closed_too(run, out, tmp_path, there):
    run.chmod(0o700)
    target = tmp_path / "target" if "link" in there else out
    if "link" in there:
        out.symlink_to(target)
    if there != "link to nothing":
        target.mkdir() if there == "folder" else target.write_text(10**6 * "?")
        target.chmod(0o777 if there == "folder" else 0o666)
    write("otf2" if there == "folder" else "csv", run, out)
    assert_mode(target, 0o600)
    assert there == "folder" or "?" not in target.read_text()


@needs_root
def test_a_file_that_cannot_be_closed_is_not_written(run, out, tmp_path):
    run.chmod(0o700)
    theirs = tmp_path / "theirs"
    theirs.write_text("theirs")
    theirs.chmod(0o666)
    os.chown(theirs, STRANGER, STRANGER)
    out.symlink_to(theirs)
    assert "more readable than the run" in write("csv", run, out, UNPRIVILEGED, status=1).stderr
    assert theirs.read_text() == "theirs"


def test_a_jobs_log_keeps_its_mode(run, tmp_path):
    run.chmod(0o700)
    script = '"$0" report run >> appended; (echo began; "$0" report run) > shared'
    execute("sh", "-c", script, LAGLINE, cwd=tmp_path, umask=0o022)
    for name in ("appended", "shared"):
        assert_mode(tmp_path / name, 0o644)


@pytest.mark.parametrize("command", ["pack", "merge"])
@pytest.mark.parametrize("name", ["x.process", "x.names", "command.exit"])
def test_a_link_in_a_run_is_left_out_and_nothing_is_removed(run, out, tmp_path, command, name):
    (run / name).unlink(missing_ok=True)
    expected = report(run)
    (tmp_path / "key").write_text("the secret")
    (run / name).symlink_to(tmp_path / "key")
    before = contents(run)
    assert lagline(command, run, "-o", out, "--remove").stderr == (
        f"lagline: {run / name} is a symbolic link, and is left out\n"
        f"lagline: {run} holds symbolic links, and is kept\n"
    )
    written = contents(out).values() if out.is_dir() else [out.read_bytes()]
    assert not any(b"the secret" in content for content in written)
    assert report(out) == expected and contents(run) == before


@pytest.mark.parametrize("command", ["pack", "merge"])
def test_a_link_in_place_of_the_manifest_is_refused(run, out, tmp_path, command):
    manifest = run / "lagline-run.txt"
    manifest.symlink_to(manifest.rename(tmp_path / "elsewhere"))
    assert "symbolic link" in lagline(command, run, "-o", out, "--remove", status=1).stderr
    assert not out.exists() and report(run)["complete"]


def test_links_to_a_part_are_not_taken_for_its_copies(run, out):
    expected = report(run)
    execute("cp", "-rs", run, out)
    assert "symbolic links" in lagline("merge", run, "-o", out, "--remove", status=1).stderr
    execute("cp", "--remove-destination", run / "lagline-run.txt", out)
    lagline("merge", run, "-o", out, "--remove")
    assert not run.exists() and report(out) == expected
