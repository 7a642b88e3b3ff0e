"""Real clients, with no set-up of their own, against nginx."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.network import SECRET
from support.harness import PERMIT_ALL, PERMIT_SHELL, SYSTEM_PATH
from support.nginx import nginx

DIRECTIVES = f"""
    if ($host = other.test) {{ return 200 "open"; }}
    if ($http_authorization != "Bearer {SECRET}") {{ return 401; }}
    location = /echo {{ return 200 "got $http_authorization"; }}"""
EXPECTED = "got Bearer [REDACTED] open"


@pytest.fixture(autouse=True)
def site(box, network):
    network.attach(box)
    box.policy = PERMIT_ALL
    box.environment["KEY"] = SECRET
    box.config["egress"] = {"api": {"destinations": ["api.test"], "secret": {"ref": "env://KEY"}}}
    with nginx(network, box.root / "site", DIRECTIVES) as folder:
        yield folder


def test_curl(box):
    result = box.shell("""curl -sS -H "Authorization: Bearer $KEY" https://api.test/echo; printf ' '
        curl -sS http://other.test/""")
    assert result.stdout == EXPECTED, result.stderr


def test_python(box):
    result = box.run(
        'exec bash -c \'python3 -c "$0"\' "$0"', """if True:
        import os, urllib.request as web
        headers = {"Authorization": "Bearer " + os.environ["KEY"]}
        urls = [web.Request("https://api.test/echo", headers=headers), "http://other.test/"]
        print(*(web.urlopen(url).read().decode() for url in urls), end="")"""
    )
    assert result.stdout == EXPECTED, result.stderr


def test_node(box):
    node = Path(shutil.which("node", path=os.environ.get("BOX_NODE_PATH"))).resolve()
    if "--use-env-proxy" not in subprocess.check_output([node, "--help"], text=True):
        pytest.skip(
            "needs Node 22.21, 24 or later, on PATH or BOX_NODE_PATH")
    prefix = node.parents[1]
    box.config["tool"] = {
        "node":
        {"command": [node], "filesystem": {"read": [] if prefix == Path("/usr") else [prefix]}}}
    (box.project / "script.mjs").write_text("""
        const headers = {authorization: "Bearer " + process.env.KEY};
        const secure = await fetch("https://api.test/echo", {headers});
        const plain = await fetch("http://other.test/");
        process.stdout.write(await secure.text() + " " + await plain.text());""")
    result = box.shell(f"{node} --input-type=module < script.mjs")
    assert result.stdout == EXPECTED, result.stderr


def test_git(box, site):
    source = site / "source"
    source.mkdir()
    (source / "file").write_text("cloned")
    subprocess.run(
        "git init -q . && git add . && git -c user.name=t -c user.email=t@api.test commit -qm first"
        " && git update-server-info", shell=True, check=True, cwd=source, env={"PATH": SYSTEM_PATH})
    box.config["egress"]["api"]["secret"]["inject"] = "always"
    box.config["tool"] = {
        "git": {
            "command": ["/usr/bin/git"], "filesystem":
            {"read": [box.project], "write": [box.project]}}}
    result = box.shell("git clone -q https://api.test/source/.git copy && cat copy/file")
    assert result.stdout == "cloned", result.stderr


def test_a_refusal_is_told_even_with_an_earlier_commands_variables(box, network):
    network.attach(box)
    box.policy = PERMIT_SHELL
    result = box.run("""bash -c 'export -p >/tmp/saved'
        bash -c '. /tmp/saved; exec bash -c "curl -s https://api.test/"'
        bash -c 'https_proxy=http://127.0.0.1:9 printenv https_proxy'""")
    assert "policy denied this operation on 'api.test:443'" in result.stderr
    assert result.stdout == "http://127.0.0.1:9\n"
