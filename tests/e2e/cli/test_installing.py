"""Installs the build under test, and uses what was installed with the checkout out of sight."""

import os
import shutil
import subprocess

import pytest

from support.harness import BUILD, REPOSITORY, SYSTEM_PATH
from support.manual import pages

pytestmark = pytest.mark.skipif(not os.access(BUILD, os.W_OK),
                                reason="`meson install` writes its log in the build directory")

# Compressing would take most of the time.
ENVIRONMENT = {"PATH": f"{SYSTEM_PATH}:/usr/sbin:/sbin", "HOME": "/nonexistent",
               "DPKG_DEB_COMPRESSOR_TYPE": "none"}
PROFILE = "etc/apparmor.d/box-launcher"


def call(*words):
    result = subprocess.run(words, env=ENVIRONMENT, stdin=subprocess.DEVNULL, text=True,
                            capture_output=True, cwd="/")
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def call_without_checkout(*words):
    """As an ordinary user, or as root of a namespace where the tests cannot become one."""
    is_root = os.geteuid() == 0
    cover = 'mount -t tmpfs none "$0"; mount -t tmpfs none "$1"; shift; exec "$@"'
    as_nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    return call("unshare", "--mount" if is_root else "-rm", "sh", "-ec", cover, BUILD, REPOSITORY,
                *(as_nobody if is_root else []), *words)


def assert_works(prefix):
    output = call_without_checkout(prefix / "share/box/examples/demo.sh", prefix / "bin/box")
    assert "apples\npears" in output and "[policy: no_env]" in output and "made-up" not in output
    assert f"{prefix}/libexec/box/" in call_without_checkout(prefix / "bin/box", "doctor")
    # It takes the examiner to mask a file.
    script = """export HOME=$(mktemp -d); mkdir ~/a; cd ~/a; echo KEY=made-up >.env
        "$0" run shell -- -c 'tail -n 1 .env'; rm -r ~"""
    assert call_without_checkout("sh", "-c", script, prefix / "bin/box") == "KEY=masked\n"


@pytest.fixture(autouse=True)
def open_scratch(scratch):
    scratch.chmod(0o755)


def test_an_installed_tree_works_wherever_it_is_put(scratch):
    stage = scratch / "stage"
    call("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", stage)
    staged = next(stage.glob("**/bin/box")).parents[1]
    prefix = staged.rename(scratch / "préfix dir")

    assert_works(prefix)
    for path in ["man/man1/box.1", "bash-completion/completions/box", "zsh/site-functions/_box"]:
        assert (prefix / "share" / path).stat().st_size > 0
    assert pages(prefix / "share/doc/box") == pages(REPOSITORY)
    for preset in (REPOSITORY / "presets").rglob("*.toml"):
        assert (prefix / "share/box" / preset.relative_to(REPOSITORY)).exists()
    profile = (prefix / "share/box/apparmor/box-launcher").read_text()
    assert f'"/{staged.relative_to(stage)}/libexec/box/box-launcher"' in profile


@pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="needs dpkg")
def test_the_package_works_and_brings_its_profile_only_to_apparmor_4(scratch):
    package = call(REPOSITORY / "packaging/deb/build.sh", BUILD, scratch).strip()
    assert "libssl3" in call("dpkg-deb", "--field", package, "Depends")
    for abi in "3.0", "4.0":
        root = scratch / abi
        (root / "var/lib/dpkg").mkdir(parents=True)
        (root / "etc/apparmor.d/abi").mkdir(parents=True)
        (root / "etc/apparmor.d/abi" / abi).touch()
        dpkg = ["dpkg", f"--root={root}", f"--log={root}/log",
                "--force-not-root,depends,script-chrootless,unsafe-io"]
        call(*dpkg, "--install", package)
        if abi == "4.0":
            assert '"/usr/libexec/box/box-launcher"' in (root / PROFILE).read_text()
            assert_works(root / "usr")
        else:
            assert not (root / PROFILE).exists()
        call(*dpkg, "--purge", "box")
        assert not (root / PROFILE).exists() and not (root / "usr").exists()
