"""Installs from a stand-in registry that the user's own settings name, with a token beside it."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile
from urllib.parse import unquote

import pytest

from support.everyday import install_nvm_node, install_rustup, needs, write_files

REGISTRY = "https://api.test"
TOKEN = "made-up-token-93be"


def tarball(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return content.getvalue()


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def serve(everyday, pages):
    def answer(exchange):
        exchange.read_body()
        page = pages.get(unquote(exchange.path))
        kind = "text/html" if exchange.path.endswith("/") else "application/json"
        body = json.dumps(page).encode() if isinstance(page, dict) else page
        exchange.answer(body or b"", 200 if body else 404, {"Content-Type": kind})
    for name in "PIP_CERT", "CARGO_HTTP_CAINFO":
        everyday.environment[name] = everyday.environment["SSL_CERT_FILE"]
    return everyday.network.serve(answer)


def assert_only_downloads_pass(everyday, server, path):
    server.seen.clear()
    result = everyday.inside(f"curl -s -o /dev/null -w '%{{http_code}} ' {REGISTRY}{path}; "
                             f"curl -s -o /dev/null -w '%{{http_code}}' -X PUT {REGISTRY}{path}; "
                             f"env | grep {TOKEN}; grep -rs {TOKEN} ~ /tmp")
    assert result.stdout == "200 403"
    assert [seen.method for seen in server.seen] == ["GET"]


@pytest.mark.parametrize("manager", ["npm", pytest.param("pnpm", marks=pytest.mark.slow)])
def test_node_packages(everyday, manager):
    needs("npm") if manager == "npm" else install_nvm_node(everyday)
    manifest = {"name": "@made/up", "version": "1.0.0"}
    package = tarball({"package/package.json": json.dumps(manifest),
                       "package/index.js": "module.exports = 42;"})
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(package).digest()).decode()
    server = serve(everyday, {"/npm/up.tgz": package, "/npm/@made/up": {
        "name": "@made/up", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {
            **manifest, "dist": {"tarball": f"{REGISTRY}/npm/up.tgz", "integrity": integrity}}}}})
    write_files(everyday.home, {".npmrc": f"""registry={REGISTRY}/npm/
        //api.test/npm/:_authToken={TOKEN}
        cafile={everyday.environment["SSL_CERT_FILE"]}
        fetch-retries=0
        """})
    everyday.write({"package.json": '{"name": "app", "dependencies": {"@made/up": "1"}}'})
    output = everyday.same(f"{manager} install --silent", "node -p \"require('@made/up')\"",
                           unstable=r"\.modules\.yaml|workspace-state")
    assert output == "42\n"
    assert_only_downloads_pass(everyday, server, "/npm/up.tgz")


@pytest.mark.slow
def test_pip(everyday):
    wheel = zipped({
        "madeup.py": "answer = 42\n", "madeup-1.dist-info/RECORD": "",
        "madeup-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: madeup\nVersion: 1\n",
        "madeup-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any"})
    name = "madeup-1-py3-none-any.whl"
    server = serve(everyday, {"/simple/madeup/": f'<a href="{name}">{name}</a>'.encode(),
                              f"/simple/madeup/{name}": wheel})
    write_files(everyday.home, {
        ".config/pip/pip.conf": f"[global]\nindex-url = https://me:{TOKEN}@api.test/simple\n"})
    everyday.prepare("python3 -m venv .venv")
    output = everyday.same(".venv/bin/pip install -q madeup",
                           ".venv/bin/python -c 'import madeup; print(madeup.answer)'",
                           unstable=r"\.pyc$")
    assert output == "42\n"
    assert_only_downloads_pass(everyday, server, "/simple/madeup/")


@pytest.mark.slow
def test_cargo(everyday):
    install_rustup(everyday)
    crate = tarball({"madeup-1.0.0/Cargo.toml": '[package]\nname = "madeup"\nversion = "1.0.0"\n',
                     "madeup-1.0.0/src/lib.rs": "pub const ANSWER: u8 = 42;\n"})
    server = serve(everyday, {
        "/index/config.json": {"dl": f"{REGISTRY}/index/files"},
        "/index/files/madeup/1.0.0/download": crate,
        "/index/ma/de/madeup": {"name": "madeup", "vers": "1.0.0", "deps": [], "features": {},
                                "cksum": hashlib.sha256(crate).hexdigest(), "yanked": False}})
    write_files(everyday.home, {".cargo/config.toml": f"""
        source.crates-io.replace-with = "ours"
        [registries.ours]
        index = "sparse+{REGISTRY}/index/"
        token = "{TOKEN}"
        """})
    everyday.write({"Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n'
                                  '[dependencies]\nmadeup = "1"\n',
                    "src/main.rs": 'fn main() { println!("{}", madeup::ANSWER); }\n'})
    assert everyday.same("cargo fetch -q", "cargo run -q --offline", skipped="^target/") == "42\n"
    assert_only_downloads_pass(everyday, server, "/index/config.json")


def test_go_modules(everyday):
    needs("go")
    module = "module made.test/up\n"
    server = serve(everyday, {
        "/go/made.test/up/@v/v1.0.0.info": {"Version": "v1.0.0"},
        "/go/made.test/up/@v/v1.0.0.mod": module.encode(),
        "/go/made.test/up/@v/v1.0.0.zip": zipped({"made.test/up@v1.0.0/go.mod": module})})
    write_files(everyday.home,
                {".config/go/env": f"GOPROXY=https://me:{TOKEN}@api.test/go\nGOSUMDB=off\n"})
    everyday.write({"go.mod": "module app.test/app\n\ngo 1.19\n\nrequire made.test/up v1.0.0\n"})
    output = everyday.same("go mod download made.test/up", "go mod verify")
    assert output == "all modules verified\n"
    assert_only_downloads_pass(everyday, server, "/go/made.test/up/@v/v1.0.0.info")
