"""Each runtime, with no proxy variable, in the box that `box init` writes, against nginx."""

import shutil
import tarfile

import pytest

from support.agents import denied, git, init, make_repository, run_as_written
from support.harness import REPOSITORY
from support.nginx import nginx
from support.rules import DENIED, permit

NO_PROXY = "unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY NODE_USE_ENV_PROXY\n"
NO_CA = """unset SSL_CERT_FILE GIT_SSL_CAINFO REQUESTS_CA_BUNDLE CURL_CA_BUNDLE\n"""
COORDINATES = "<groupId>g</groupId><artifactId>a</artifactId><version>1</version>"
POM = "<project><modelVersion>4.0.0</modelVersion>{}<packaging>pom</packaging></project>"
FILES = {
    "Get.java": """class Get { public static void main(String[] words) throws Exception {
        new java.net.URL(words[0]).openStream().transferTo(System.out); } }""",
    "pom.xml": POM.format(
        f"<parent>{COORDINATES}<relativePath/></parent><artifactId>child</artifactId><repositories>"
        "<repository><id>central</id><url>https://HOST/</url></repository></repositories>"),
    "package.json": '{"name": "project"}',
    "yarn.lock": "",
    ".npmrc": "cafile=company.crt\n",
}


def slow(name, script):
    return pytest.param(script, id=name, marks=[pytest.mark.slow, pytest.mark.timeout(300)])


@pytest.fixture
def site(box, network):
    with nginx(network, box.root / "site") as folder:
        package = '{"name": "a", "version": "1.0.0", "description": "fetched"}'
        for name, text in {"page.html": "fetched\n", "m.test/m/@v/list": "v1.0.0-fetched\n",
                           "m.test/m/@v/v1.0.0-fetched.info": '{"Version": "v1.0.0-fetched"}',
                           "m.test/m/@v/v1.0.0-fetched.mod": "module m.test/m\n",
                           "g/a/1/a-1.pom": POM.format(COORDINATES),
                           "package/package.json": package}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        with tarfile.open(folder / "a.tgz", "w:gz") as archive:
            archive.add(folder / "package", "package")
        make_repository(box, folder / "source")
        git(box, "branch", "fetched", directory=folder / "source")
        git(box, "update-server-info", directory=folder / "source")
        yield folder


@pytest.mark.parametrize("script", [
    pytest.param(NO_CA + "curl -fsS https://$1/page.html", id="curl"),
    pytest.param(NO_CA + "wget -qO- https://$1/page.html", id="wget"),
    pytest.param(NO_CA + "git ls-remote https://$1/source/.git", id="git"),
    pytest.param(NO_CA + """python3 -c 'import sys, urllib.request as web
print(web.urlopen(sys.argv[1]).read())' https://$1/page.html""", id="python"),
    pytest.param("""node -e 'fetch(process.argv[1]).then(async reply =>
        console.log(reply.ok && await reply.text()))' https://$1/page.html""", id="node"),
    pytest.param(NO_CA + "GOPROXY=https://$1 GOSUMDB=off go list -m -versions m.test/m", id="go"),
    slow("npm", "rm -rf node_modules; npm i --no-save https://$1/a.tgz && cat node_modules/a/*"),
    slow("java", NO_CA + "java Get.java https://$1/page.html"),
    slow("maven", NO_CA + "sed s/HOST/$1/ pom.xml >$1.xml; "
         "mvn -q -B -f $1.xml -Dmaven.repo.local=/tmp/$1 validate && echo fetched"),
    slow("yarn", "node yarn.js add a@https://$1/a.tgz && node yarn.js node -p "
         "'require(\"a/package.json\").description'"),
    slow("chromium", NO_CA + "chromium --headless --no-sandbox --dump-dom https://$1/page.html"),
])
def test_a_client_fetches_from_a_permitted_host_and_not_from_its_twin(box, network, site, script):
    for name, text in FILES.items():
        (box.project / name).write_text(text)
    shutil.copy(network.certificates.ca, box.project / "company.crt")
    if "yarn.js" in script:
        shutil.copy(REPOSITORY / "tests/node/slow/node_modules/@yarnpkg/cli-dist/bin/yarn.js",
                    box.project)
    (box.project / "fetch.sh").write_text(NO_PROXY + script)
    init(box, "shell", "--offline")
    network.attach(box)
    with box.policy_file.open("a") as policy:
        for action in "net:connect", "http:request":
            policy.write(permit(action, 'context.input.host == "api.test"'))
    permitted = run_as_written(box, "fetch.sh", "api.test", timeout=140)
    assert "fetched" in permitted.stdout, permitted.stdout + permitted.stderr
    requests = (site / "access.log").read_text()
    refused = run_as_written(box, "fetch.sh", "other.test", timeout=140)
    assert "fetched" not in refused.stdout and (site / "access.log").read_text() == requests
    assert f"{DENIED}'other.test:443'" in refused.stderr and "other.test:443" in denied(box)
