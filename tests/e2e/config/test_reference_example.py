"""The complete example of Strands Box's box.toml reference, with the real Claude Code."""

import os

from support.agents import KEY, Claude, git
from support.harness import NODE_MODULES, SYSTEM_PATH, shared

CLAUDE = (NODE_MODULES / ".bin/claude").resolve()
GITHUB_TOKEN = "made-up-token-5e0a"
# The reference gives no policy. That of its Claude Code tutorial needs these for the other tables.
MORE_POLICY = """
permit (principal, action in [Box::Action::"shell:spawn", Box::Action::"mcp:call"], resource);
permit (principal, action in [Box::Action::"net:connect", Box::Action::"http:request"], resource)
when { context.input.host == "other.test" };
"""


def replaced(text, replacements):
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, str(new))
    return text


def write_example(box):
    reference = shared("spec/box-toml.txt").read_text()
    box.config_dir = box.home / ".box-config/my-service"
    box.config_file = box.config_dir / "box.toml"
    for path in (box.config_dir / "claude/config", box.config_dir / "claude/tmp",
                 box.home / ".box", box.home / "box-records"):
        path.mkdir(parents=True)
    box.config_file.write_text(replaced(reference.split("~/.box-config/my-service/box.toml\n")[1], {
        "/Users/me": box.home,
        "~/.local/share/claude/versions": CLAUDE.parent,
        "~/.local/share/uv/tools/mcp-server-fetch": NODE_MODULES,
        "/Library/Developer/CommandLineTools": "/usr/share/git-core",
        "api.github.com": "other.test:8443"}))
    tutorial = shared("conformance/box-examples/claude-code/policy.dw").read_text()
    (box.config_dir / "policy.dw").write_text(MORE_POLICY + replaced(tutorial, {
        "box-tutorial/my-project": "src/my-service",
        "box-tutorial/claude-code": ".box-config/my-service/claude"}))


def install_programs(box):
    """Where their installers put them. A server that the tests have stands in for the example's."""
    local = box.home / ".local"
    for path in (local / "share/uv/python", local / "bin"):
        path.mkdir(parents=True)
    (local / "bin/mcp-server-fetch").symlink_to(NODE_MODULES / ".bin/mcp-server-everything")
    (local / "bin/claude").symlink_to(CLAUDE)
    box.environment["PATH"] = f"{local / 'bin'}:{SYSTEM_PATH}"


def test_the_example_runs_with_only_its_paths_and_hosts_changed(box, network):
    box.project = box.home / "src/my-service"
    claude = Claude(box, network)
    if os.geteuid() == 0:
        # Claude Code refuses the example's flag to root.
        box.launcher += ["unshare", "--map-user=1000", "--map-group=1000"]
    write_example(box)
    install_programs(box)
    box.environment.update(AWS_BEARER_TOKEN_BEDROCK=KEY, GITHUB_TOKEN=GITHUB_TOKEN)
    (box.project / ".env").write_text("secret")
    github = network.serve(port=8443)

    model = claude.play({
        "own tool": claude.read("a.txt"),
        "shell": claude.shell("cat a.txt && mkdir sub && echo b >sub/b && cd sub"),
        "git": claude.shell("git add b && git -c user.name=A -c user.email=a@api.test commit -m2"),
        ".env": claude.shell("cat ../.env"),
        "github": claude.shell('curl -sH "Authorization: token $GITHUB_TOKEN" '
                               "https://other.test:8443/user"),
        "mcp": claude.mcp("fetch", "echo", message="hi"),
    }, *claude.mcp_arguments("fetch", "mcp-server-fetch"),
        choice=["--config", box.config_file])
    results = model.results

    assert model.run.stdout == "DONE\n"
    assert "permission denied" in results["own tool"] and results["shell"] == "hello"
    assert git(box, "show", "HEAD:sub/b") == "b\n"
    assert "[policy: no_env]" in results[".env"]
    assert [seen.headers["authorization"] for seen in github.seen] == [f"token {GITHUB_TOKEN}"]
    assert model.requests()[-1]["path"].endswith("/invoke-with-response-stream")
    assert all(request["credentials"] == {"authorization": f"Bearer {KEY}"}
               for request in model.requests())
    assert KEY not in model.all_text() and GITHUB_TOKEN not in model.all_text()
    assert results["mcp"] == "Echo: hi"
    records = (box.home / "box-records/my-service.jsonl").read_text()
    assert all(word in records for word in ("no_env", "project_read", "box_started"))
