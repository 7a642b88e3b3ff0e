import pytest

from support.agents import init, make_repository


class Project:
    """A repository in the box that `box init` writes, driven as a user in its folder would."""

    def __init__(self, box):
        self.box, self.path = box, box.project
        make_repository(box)
        init(box, "shell", "--offline")

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def configure(self, line):
        text = self.box.config_file.read_text()
        self.box.config_file.write_text(f"journal.{line}\n{text}")

    def verb(self, *words, status=0, **options):
        result = self.box.verb(*words, **{"cwd": self.path, **options})
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def run(self, script, status=0):
        return self.verb("run", "shell", "--", "-c", script, status=status)

    def start(self, script, **options):
        return self.box.start_verb("run", "shell", "--", "-c", script, cwd=self.path, **options)

    def undo(self, *words, **options):
        return self.verb("undo", "--yes", *words, **options)


@pytest.fixture
def project(box):
    return Project(box)
