"""What the stores that a box shows in the places of the machine's own hold."""

import ctypes.util
import re
import ssl
import subprocess
from pathlib import Path

import pytest

from support.harness import PERMIT_ALL

BUNDLE = Path("/etc/ssl/certs/ca-certificates.crt")
needs_bundle = pytest.mark.skipif(not BUNDLE.exists(), reason="needs Debian's bundle of roots")


def certificates_in(text):
    return [ssl.PEM_cert_to_DER_cert(block) for block in
            re.findall("-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", text, re.DOTALL)]


def runs_ca(box):
    return certificates_in((box.box_dir / "trust" / "cert.pem").read_text())


@needs_bundle
def test_the_bundle_has_the_ca_and_the_machines_roots(box):
    box.policy = PERMIT_ALL
    result = box.run(f"""while read -r line; do echo "$line"; done <{BUNDLE}; echo ====
        bash -c 'cat {BUNDLE}'""")
    agents, commands = map(certificates_in, result.stdout.split("====\n"))
    assert agents == runs_ca(box)
    assert commands == runs_ca(box) + certificates_in(BUNDLE.read_text())


@needs_bundle
def test_the_operators_roots_come_without_a_key_that_is_beside_them(box, certificates):
    box.policy = PERMIT_ALL
    roots = box.root / "roots.pem"
    roots.write_bytes((certificates.key.read_bytes() + certificates.ca.read_bytes() +
                       certificates.key.read_bytes()).replace(b"\n", b"\r\n"))
    box.environment["SSL_CERT_FILE"] = str(roots)
    shown = box.shell(f"cat {BUNDLE}").stdout
    assert shown == (box.box_dir / "trust" / "cert.pem").read_text() + certificates.ca.read_text()


@needs_bundle
def test_a_tool_on_the_hosts_network_keeps_the_machines_bundle(box):
    box.policy = PERMIT_ALL
    box.config["tool"] = {"perl": {"command": ["perl"], "network": {"contain_egress": False}}}
    assert box.shell(f"perl -pe1 {BUNDLE}").stdout == BUNDLE.read_text()


def test_a_java_on_the_path_gets_a_store_with_the_ca(any_box):
    box = any_box
    for version in "17", "21":
        for name in "bin/java", "lib/security/cacerts":
            path = box.home / "jdks" / version / name
            path.parent.mkdir(parents=True)
            path.write_text("its own")
    box.config["shell"]["toolchains"] = ["~/jdks"]
    box.agent["env"]["PATH"] = f"{box.home}/jdks/17/bin:/usr/bin"
    result = box.shell(f"cp {box.home}/jdks/21/lib/security/cacerts store")
    store = (box.project / "store").read_bytes()
    assert store.startswith(bytes.fromhex("feedfeed")) and runs_ca(box)[0] in store, result.stderr
    assert (box.home / "jdks/21/lib/security/cacerts").read_text() == "its own"


@pytest.mark.slow
def test_keytool_reads_the_whole_store(any_box):
    result = any_box.shell("keytool -list -cacerts -storepass changeit")
    assert result.stdout.count("trustedCertEntry") == 1 + len(certificates_in(BUNDLE.read_text()))


@pytest.mark.skipif(not ctypes.util.find_library("nss3"), reason="needs NSS")
def test_the_list_of_nss_modules_is_added_to_once_and_through_no_link(any_box):
    box = any_box
    modules = box.home / "agent/.pki/nssdb/pkcs11.txt"
    box.shell("true")
    modules.write_text("name=mine\n" + modules.read_text())
    box.shell("true")
    assert modules.read_text().count("/.box/nssdb") == 1 and "name=mine" in modules.read_text()
    private = box.home / "private"
    private.write_text("untouched")
    for link in ["ln -sf", "ln -f"]:
        subprocess.run([*link.split(), private, modules], check=True)
        assert box.shell("echo ran").stdout == "ran\n" and private.read_text() == "untouched"
