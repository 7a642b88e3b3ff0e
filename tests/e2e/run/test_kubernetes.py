"""examples/kubernetes, and what a pod does to a box's files."""

import base64

import yaml

from support import otlp
from support.agents import KEY, git, make_repository, scripted_model
from support.harness import PERMIT_ALL, REPOSITORY, assert_sanitizers_are_quiet
from support.live_box import live
from support.pod import Pod, publish_config_map

EXAMPLE = REPOSITORY / "examples/kubernetes"


def test_the_job_runs_claude_code_and_its_records_reach_the_collector(box, network):
    specification = yaml.safe_load((EXAMPLE / "job.yaml").read_text())["spec"]["template"]["spec"]
    pod = Pod(box.root, specification, network)
    pod.add_file("etc/hosts", "127.0.0.1 localhost api.test otel-collector\n")
    publish_config_map(pod.volumes / "config", {
        name: (EXAMPLE / name).read_text() for name in ("box.toml", "policy.dw")}, 1)
    make_repository(box)
    git(box, "bundle", "create", pod.root / "app.bundle", "HEAD", "main")
    [prepare] = specification["initContainers"]
    prepare["env"].append({"name": "ANTHROPIC_BASE_URL"})
    # The second time is as in a later pod with the same volume.
    for _ in range(2):
        prepared = pod.run(prepare, {"REPOSITORY": "/app.bundle",
                                     "ANTHROPIC_BASE_URL": "https://api.test"})
        assert prepared.returncode == 0, prepared.stderr

    collector = network.serve(port=4318, tls=False)
    lines = ["echo more >>a.txt && git commit -qam Second && git log --format=%s",
             "cat /home/box/box/*.* /proc/[0-9]*/environ; mkdir deploy; : >.git/hooks/pre-commit"]
    steps = [*({"tool": "Bash", "input": {"command": line}} for line in lines), {"text": "DONE"}]
    with scripted_model(box, network, steps) as model:
        result = pod.run(*specification["containers"], {"ANTHROPIC_API_KEY": KEY})
    assert_sanitizers_are_quiet(result.stderr)
    assert (result.returncode, result.stdout) == (0, "DONE\n"), result.stderr
    assert "traced back end" in result.stderr and "warning" not in result.stderr
    answers = {request.get("step"): request.get("result") for request in model.requests()}
    assert "Second\nFirst" in answers[1] and "[policy: hooks]" in answers[2]
    assert "[policy: no_deployments]" in answers[2]
    assert KEY not in model.all_text() and "otel-collector" not in model.all_text()

    posts = otlp.reference(("decode", "logs", base64.b64encode(seen.body).decode())
                           for seen in collector.seen if seen.target == "/v1/logs")
    records = [item.attributes for item in otlp.items(posts, "logs", "box")]
    assert "hooks" in {record.get("strands.box.policy.rule") for record in records}
    assert records[-1]["strands.box.control.operation"] == "box_stopped"


def test_a_run_outlasts_an_update_of_its_config_map(box):
    box.policy = PERMIT_ALL
    box.config["tool"] = {"getconf": {"command": ["getconf"]}}
    box.write()
    files = {path.name: path.read_text() for path in (box.config_file, box.policy_file)}
    publish_config_map(volume := box.root / "volume", files, 1)
    box.config_file, box.policy_file = volume / "box.toml", volume / "policy.dw"
    with live(box) as running:
        publish_config_map(volume, {**files, "policy.dw": ""}, 2)
        # Several, since the first may have been prepared earlier.
        for _ in range(3):
            assert running.do("bash -c 'getconf LONG_BIT'") == (0, "64")
    assert box.verb("run", "--config", box.config_file, "--", "bash -c ls").returncode == 126
