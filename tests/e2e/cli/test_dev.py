"""`./dev` on a machine with no packages. apt is a stand-in that only notes what it is asked."""

import shutil
import subprocess

import pytest

from support.harness import REPOSITORY, SYSTEM_PATH

STAND_INS = {
    "sudo": 'exec "$@"',
    "dpkg-query": "exit 1",
    "meson": "exit 7",
    "apt-cache": r'printf "  Depends: %s\n" "libof$3" "$3-service"',
    "apt-get": """echo "$*" >>"$ROOT/asked"
        [ "$1" = download ] || exit 0
        mkdir -p tree/DEBIAN tree/usr/sbin && touch "tree/usr/sbin/$3"
        printf 'Package: %s\\nVersion: 1\\nArchitecture: all\\n' "$3" >tree/DEBIAN/control
        dpkg-deb --build tree "$3.deb" """,
}


@pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="needs dpkg")
def test_servers_are_unpacked_once_and_never_installed(scratch):
    for folder in "bin", "scripts":
        (scratch / folder).mkdir()
    for name in "dev", "scripts/packages.txt":
        shutil.copy(REPOSITORY / name, scratch / name)
    for name, script in STAND_INS.items():
        (scratch / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (scratch / "bin" / name).chmod(0o755)
    for _ in range(2):
        result = subprocess.run([scratch / "dev", "bench"], capture_output=True, text=True,
                                env={"PATH": f"{scratch}/bin:{SYSTEM_PATH}", "ROOT": scratch})
        assert result.returncode == 7, result.stderr

    asked = [line.split() for line in (scratch / "asked").read_text().splitlines()]
    installed = {word for words in asked if words[0] == "install" for word in words}
    assert "curl" in installed
    assert {name for name in installed if "nginx" in name or "squid" in name} == {
        "libofnginx", "libofsquid-openssl", "squid-common"}
    servers = ["golang-github-docker-docker-dev", "nginx", "squid-openssl"]
    assert [words[-1] for words in asked if words[0] == "download"] == servers
    assert sorted(path.name for path in scratch.glob("build/unpacked/usr/sbin/*")) == servers
