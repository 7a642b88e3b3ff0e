"""The examples that need a cluster or a CI service, checked by those systems' own programs."""

import json
import shutil
import subprocess

import pytest

from support.harness import REPOSITORY, SYSTEM_PATH, Process, wait_until

pytestmark = pytest.mark.slow

TOOLS = REPOSITORY / "build/conda-slow/bin"
EXAMPLES = REPOSITORY / "examples"


def tool(name):
    if not (TOOLS / name).exists():
        pytest.skip(f"needs {name}")
    return TOOLS / name


def test_the_workflow_passes_actionlint():
    subprocess.run([tool("actionlint"), EXAMPLES / "ci/agent.yml"], check=True)


@pytest.fixture
def kubectl(scratch, network):
    """Talks to a real API server, which has no node."""
    def call(*words, **options):
        return subprocess.run(
            [*network.enter, tool("kubectl"), "--server=https://127.0.0.1:6443", "--token=made-up",
             f"--certificate-authority={network.certificates.ca}", *words],
            env=environment, capture_output=True, text=True, **options)

    environment = {"PATH": SYSTEM_PATH, "HOME": str(scratch)}
    key, chain = network.certificates.key, network.certificates.chain
    (scratch / "tokens").write_text("made-up,operator,1,system:masters\n")
    servers = [
        [tool("etcd"), "--unsafe-no-fsync", "--log-level=error"],
        [tool("kube-apiserver"), "--etcd-servers=http://127.0.0.1:2379", "--token-auth-file=tokens",
         "--bind-address=127.0.0.1", "--advertise-address=192.0.2.1",
         f"--tls-cert-file={chain}", f"--tls-private-key-file={key}",
         f"--service-account-key-file={chain}", f"--service-account-signing-key-file={key}",
         "--service-account-issuer=https://api.test", "--service-cluster-ip-range=10.0.0.0/24"]]
    running = [Process([*network.enter, *words], env=environment) for words in servers]
    try:
        wait_until(lambda: call("get", "namespace", "default").returncode == 0, seconds=150)
        yield call
    finally:
        for process in running:
            process.kill()
            process.wait()


def test_an_api_server_admits_the_job_as_restricted(kubectl, scratch):
    labels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
    assert kubectl("label", "namespace", "default", *labels).returncode == 0
    apply = ["apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-k"]
    example = shutil.copytree(EXAMPLES / "kubernetes", scratch / "example")

    job = example / "job.yaml"
    job.write_text(job.read_text().replace("Escalation: false", "Escalation: true"))
    wait_until(lambda: 'violate PodSecurity "restricted' in kubectl(*apply, example).stderr)

    result = kubectl(*apply, EXAMPLES / "kubernetes", "--output=json")
    assert (result.returncode, result.stderr) == (0, "")
    config_map, job = json.loads(result.stdout)["items"]
    assert sorted(config_map["data"]) == ["box.toml", "policy.dw"]
    assert config_map["metadata"]["name"] in json.dumps(job["spec"]["template"]["spec"]["volumes"])
