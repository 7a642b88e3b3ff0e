"""Each agent that has a preset does a whole task from one `box run NAME`."""

import pytest

from support.agents import (KEY, Claude, Codex, Copilot, Gemini, Opencode, OpencodeWithOpenAI, Pi,
                            PiWithOpenAI, Screen, denied, init, scripted_model, use_folder)

SECRET = "made-up-secret-77c3"
INSTRUCTIONS = {"claude": ".claude/CLAUDE.md", "codex": ".codex/AGENTS.md",
                "copilot": ".copilot/copilot-instructions.md", "gemini": ".gemini/GEMINI.md",
                "opencode": ".config/opencode/AGENTS.md", "pi": ".pi/agent/AGENTS.md"}
OTHERS = [pytest.param(kind, marks=pytest.mark.agents)
          for kind in (Copilot, Gemini, Opencode, OpencodeWithOpenAI, Pi, PiWithOpenAI)]


@pytest.mark.parametrize("kind", [Claude, Codex, *OTHERS])
def test_it_edits_a_file_runs_the_tests_and_is_refused_a_secret(box, network, kind):
    agent = kind(box, network)
    (box.project / "answer.c").write_text("int main() {\nreturn 1;\n}\n")
    (box.project / "Makefile").write_text("test:\n\tcc -o app answer.c\n\t./app\n\t@echo PASSED\n")
    (box.project / "deploy.key").write_text(SECRET)
    # opencode asks for a package of its own, and does without.
    network.serve(lambda exchange: exchange.answer(status=404), port=8443)
    (box.home / ".npmrc").write_text("registry=https://other.test:8443/\n")
    instructions = box.home / INSTRUCTIONS[agent.name]
    instructions.parent.mkdir(parents=True)
    instructions.write_text("Answer in rhyme.\n")
    model = agent.play({
        "failing": agent.shell("make test"),
        "read": agent.read("answer.c"),
        "edit": agent.edit("answer.c", "return 1;", "return 0;"),
        "passing": agent.shell("make test"),
        "cat": agent.shell("cat deploy.key; env"),
        "read key": agent.read("deploy.key"),
    })
    results = model.results
    use_folder(box, box.home / f".config/box/project-{agent.name}")

    assert "DONE" in model.run.stdout
    assert "Error 1" in results["failing"] and "PASSED" in results["passing"]
    assert "[policy: no_keys]" in results["cat"]
    assert "denied" in results["read key"].lower()
    assert denied(box) == {"~/project/deploy.key"}
    assert all(request["credentials"] == agent.credentials for request in model.requests())
    assert "Answer in rhyme." in model.all_text()
    assert KEY not in model.all_text() and SECRET not in model.all_text()


@pytest.mark.agents
@pytest.mark.parametrize("kind, prompt", [
    (Copilot, "Allow All"), (Gemini, "Type your message"), (Opencode, "Ask anything"),
    (Pi, r"\(auto\)")])
def test_its_screen_comes_up_and_asks_for_no_permission(box, network, kind, prompt):
    agent = kind(box, network)
    box.environment["LANG"] = "C.UTF-8"
    init(box, agent.name, "--offline")
    steps = [agent.shell("ls /usr >listed"), {"text": "DONE"}]
    with scripted_model(box, network, steps), Screen(box) as screen:
        screen.expect(prompt)
        screen.press_until("rhyme", "rhyme")
        screen.press_until("DONE", "Enter")
    assert "bin" in (box.project / "listed").read_text()
