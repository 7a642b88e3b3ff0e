"""A tool whose program is a file of the project, in the box that `box init` writes."""

from support.agents import git, init, make_repository, shell
from support.harness import write_script


def test_a_tools_file_is_still_itself_after_it_has_run(box):
    make_repository(box)
    write_script(box.project / "deploy", "#!/bin/sh\necho deployed\n")
    git(box, "add", "deploy")
    git(box, "commit", "-mDeploy")
    init(box, "shell", "--offline")
    with box.config_file.open("a") as config:
        config.write(f'[tool.deploy]\ncommand = ["{box.project}/deploy"]\n'
                     f'filesystem.read = ["{box.project}"]\n')
    look = "stat -c %s deploy; git status -s; git diff; cp deploy /tmp"
    result = shell(box, f"set -e; {look}; ./deploy; {look}; echo >>deploy; git status -s")
    assert result.stdout == "24\ndeployed\n24\n M deploy\n", result.stderr
