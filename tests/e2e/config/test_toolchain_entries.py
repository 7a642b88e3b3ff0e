"""What `[shell] programs = "any"` and `toolchains` accept, refuse and disclose."""

import pytest


def check(box, **shell):
    box.config["shell"] = {"programs": "any", **shell}
    box.write()
    return box.verb("check", "--config", box.config_file)


def test_toolchains_are_disclosed(box):
    (box.home / "node [22]").mkdir()
    (box.home / "current").symlink_to("node [22]")
    result = check(box, toolchains=["~/current", "~/removed", "/etc/services"])
    assert result.returncode == 0, result.stderr
    assert "[shell] runs any program" in result.stderr
    assert f"toolchain   {box.home}/node [22]\n" in result.stderr
    assert f"toolchain   {box.home}/removed  (not there, so left out)\n" in result.stderr


@pytest.mark.parametrize("shell, cause", [
    ({"programs": "all"}, 'must be "any" or a list'),
    ({"programs": [], "toolchains": ["/opt"]}, 'needs `programs = "any"`'),
    ({"toolchains": ["tools"]}, "must be absolute"),
    ({"toolchains": ["~/a/../b"]}, "carries `..`"),
    ({"toolchains": ["~"]}, "holds a credential store"),
    ({"toolchains": ["~/.config"]}, "holds a credential store"),
    ({"toolchains": ["~/.cargo"]}, ".cargo/credentials.toml"),
    ({"toolchains": ["~/.ssh/bin"]}, "in the credential store"),
    ({"toolchains": ["/etc"]}, "system root"),
    ({"toolchains": ["/etc/shadow"]}, "password hashes"),
    ({"toolchains": ["/proc/1"]}, "of its own"),
    ({"toolchains": ["~/project/.venv"]}, "can write the workspace"),
    ({"toolchains": ["~/through-project"]}, "can write the workspace"),
    ({"toolchains": ["~/cache"]}, "`[agent]` can write"),
    ({"toolchains": ["~/cache/written/later"]}, "`[agent]` can write"),
])
def test_a_bad_entry_gets_one_message_with_file_and_cause(box, shell, cause):
    for folder in ".cargo", "cache/written", "real":
        (box.home / folder).mkdir(parents=True)
    (box.home / ".cargo/credentials.toml").write_text("token = 'made-up'\n")
    (box.project / "link").symlink_to(box.home / "real")
    (box.home / "through-project").symlink_to(box.project / "link")
    box.agent["filesystem"] = {"write": ["~/cache/written"]}
    result = check(box, **shell)
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert cause in line and f"{box.config_file}:" in line
