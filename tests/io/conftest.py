from pathlib import Path

import pytest
from support import BUILD, record


class Subject:
    """Records commands in a folder of their own."""

    programs = Path(__file__).parent / "programs"
    built = BUILD / "tests" / "io"

    def __init__(self, root):
        self.root = root.resolve()
        self.run = self.root / "run"
        self.folder = self.root / "work"
        self.folder.mkdir()

    def record(self, *command, **options):
        self.result, self.report = record(self.run, *command, cwd=self.folder, **options)
        return self.report

    @property
    def files(self):
        """The rows of the files in the folder, by their names within it."""
        prefix = f"{self.folder}/"
        rows = self.report["files"]
        return {row["path"][len(prefix) :]: row for row in rows if row["path"].startswith(prefix)}

    def moved(self, key):
        return {name: row[key] for name, row in self.files.items() if row[key] > 0}


@pytest.fixture
def subject(tmp_path):
    return Subject(tmp_path)
