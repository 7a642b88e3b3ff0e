"""The real Claude Code, full-screen in one pane of tmux, and `box watch` in the other."""

import io
import json
import tarfile

import pytest

from support.agents import Claude, Screen, scripted_model
from support.harness import BOX, wait_until


def package():
    manifest = json.dumps({"name": "left-pad", "version": "1.0.0"}).encode()
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        entry = tarfile.TarInfo("package/package.json")
        entry.size = len(manifest)
        archive.addfile(entry, io.BytesIO(manifest))
    return packed.getvalue()


@pytest.mark.slow
def test_an_install_from_a_closed_host_is_approved_while_the_agent_goes_on(box, network):
    agent = Claude(box, network)
    agent.init()
    listing = {"name": "left-pad", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {
        "name": "left-pad", "version": "1.0.0",
        "dist": {"tarball": "https://other.test:8443/left-pad.tgz"}}}}
    network.serve(lambda exchange: exchange.answer(
        package() if exchange.path.endswith(".tgz") else json.dumps(listing).encode()), port=8443)
    steps = [agent.shell("npm install --no-audit --registry https://other.test:8443 left-pad",
                         run_in_background=True),
             agent.shell("until [ -e asked ]; do sleep 0.1; done; touch meanwhile"),
             agent.shell("until [ -e package-lock.json ]; do sleep 0.1; done"), {"text": "DONE"}]
    with scripted_model(box, network, steps) as model, Screen(box) as screen:
        screen.send("resize-window", "-x", 80, "-y", 60)
        screen.expect(r"Trust this folder\?")
        screen.press_until("❯ Yes", "Down")
        screen.press_until("bypass permissions on", "Enter")
        screen.send("split-window", "-v", "-c", box.project, f"{BOX} watch")
        screen.expect("Watching the box")
        screen.send("select-pane", "-t", 0)
        screen.press_until(r"^.\sgo", "go")
        screen.press("Enter")
        screen.send("select-pane", "-t", 1)
        screen.expect(r"connect \| other.test:8443[\s\S]*npm install[\s\S]*deny >")
        (box.project / "asked").touch()
        wait_until(lambda: any(request.get("step") == 2 for request in model.requests()), 60)
        print(screen.text(), screen.send("capture-pane", "-p", "-t", 0))
        screen.press("r")
        wait_until((box.project / "package-lock.json").exists, 60)
        print(screen.text())
        assert "Question 2" not in screen.send("capture-pane", "-p", "-S", "-")
        screen.send("select-pane", "-t", 0)
        screen.expect("DONE")
        screen.press_until(r"status=\d", "C-c")
    assert (box.project / "meanwhile").exists()
    assert (box.project / "node_modules" / "left-pad" / "package.json").exists()
