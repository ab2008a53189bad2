import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from harm.subjects import copy_installation, open_folder, unshared
from run.subjects import started
from support import execute

NOBODY = 65534


@dataclass
class User:
    """Someone without privileges: the words that become them, their `lagline` and their run."""

    under: list
    lagline: Path
    run: Path


@pytest.fixture(scope="session")
def public_lagline():
    return copy_installation()


@pytest.fixture
def user(public_lagline):
    home = open_folder()
    under = ["env", f"HOME={home}", f"TMPDIR={home}"]
    if os.geteuid() == 0:
        os.chown(home, NOBODY, NOBODY)
        under += ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    yield User(under, public_lagline, home / "run")
    shutil.rmtree(home)


class SharedMemory:
    """A /dev/shm that only the commands after `under` have."""

    def __init__(self, holder, folder):
        self.under = ["nsenter", f"--target={holder}", "--mount", "env", f"--chdir={folder}"]
        self.path = Path(f"/proc/{holder}/root/dev/shm")

    def resize(self, size):
        execute(*self.under, "mount", "-o", f"remount,size={size}", "/dev/shm")

    def used_bytes(self):
        """Only blocks count, as files may be sparse, and so do files that have lost their names."""
        status = os.statvfs(self.path)
        return (status.f_blocks - status.f_bfree) * status.f_frsize

    def names(self):
        return sorted(file.name for file in self.path.iterdir())


@pytest.fixture
def shm(tmp_path):
    script = "mount -t tmpfs -o size=1g none /dev/shm; echo mounted; exec sleep infinity"
    with started(*unshared("--mount"), "sh", "-ec", script) as holder:
        if not holder.stdout.readline():
            pytest.skip("a tmpfs cannot be mounted")
        yield SharedMemory(holder.pid, tmp_path)
