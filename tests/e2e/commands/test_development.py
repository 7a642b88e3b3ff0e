"""Real work in one box: edit, build, test, commit and push."""

import base64
import subprocess

from support.harness import PERMIT_ALL
from support.git import GIT_ENV, git

CREDENTIAL = "builder:made-up-token"
COMMIT_NEEDS_TESTS = """
@id("tests_first") @description("Run make test after the last edit")
forbid (principal, action == Box::Action::"shell:spawn", resource)
when { context.input.program == "git" && context.input has arg1 && context.input.arg1 == "commit" }
unless temporal {
    !Box::Action::"fs:write"::response{} since within 1h
    Box::Action::"shell:spawn"::response{input.command: "make -s test", output.status: 0}
};
"""
SESSION = r"""
attempt() { "$@" > /dev/null; echo "$1 $2 $?"; }
printf 'test: answer\n\t./answer\n' > Makefile
echo 'int main(void) { return 6 * 7 != 41; }' > answer.c
attempt git add Makefile answer.c
attempt git commit -m untested
attempt make -s test
attempt git commit -m failing
sleep 0.05; sed -i s/41/42/ answer.c
attempt make -s test
attempt git commit -am passing
attempt git push https://api.test/remote.git main
"""


def git_server(root):
    def serve(exchange):
        body = exchange.read_body()
        if exchange.headers["Authorization"] != "Basic " + base64.b64encode(
                CREDENTIAL.encode()).decode():
            return exchange.answer(b"", 401)
        path, _, query = exchange.seen.target.partition("?")
        output = subprocess.run(
            ["git", "http-backend"], input=body, capture_output=True, check=True,
            env={**GIT_ENV, "GIT_PROJECT_ROOT": root, "GIT_HTTP_EXPORT_ALL": "1", "PATH_INFO": path,
                 "QUERY_STRING": query, "REQUEST_METHOD": exchange.command, "REMOTE_USER": "me",
                 "CONTENT_TYPE": exchange.headers.get("Content-Type", "")}).stdout
        head, _, content = output.partition(b"\r\n\r\n")
        exchange.answer(content, headers=[line.split(": ") for line in head.decode().split("\r\n")])
    return serve


def test_commit_only_after_the_tests_passed_then_push_with_an_injected_credential(box, network):
    git(box.root, "init", "-q", "--bare", "remote.git")
    git(box.project, "init", "-q", "-b", "main")
    network.attach(box)
    network.serve(git_server(box.root))
    box.environment["GIT_CREDENTIAL"] = CREDENTIAL
    box.policy = PERMIT_ALL + COMMIT_NEEDS_TESTS
    box.config["egress"] = {"remote": {"destinations": ["api.test"], "secret": {
        "ref": "env://GIT_CREDENTIAL", "placement": "basic_auth", "inject": "always"}}}
    box.config["tool"] = {
        "make": {"command": ["make"],
                 "filesystem": {"read": ["~/project"], "write": ["~/project"]}},
        "git": {"command": ["git"], "env": GIT_ENV,
                "filesystem": {"read": ["~/project"], "write": ["~/project/.git"]}}}

    result = box.shell(SESSION)
    assert result.stdout.splitlines() == [
        "git add 0", "git commit 126", "make -s 2", "git commit 126", "make -s 0", "git commit 0",
        "git push 0"], result.stderr
    assert result.stderr.count("[policy: tests_first]: Run make test after the last edit.") == 2
    assert git(box.root / "remote.git", "log", "--format=%s", "main") == "passing\n"


def test_rule_sees_the_status_of_shell_programs_and_builtins(box):
    box.policy = PERMIT_ALL + """
        forbid (principal, action == Box::Action::"shell:exec", resource)
        when { context.input.program == "printf" && context.input has arg1 }
        unless temporal { formerly within 1h Box::Action::"shell:exec"::response{
            input.program: context.input.arg1, output.status: 1} };"""
    result = box.shell("printf grep; grep -q x /dev/null; printf grep; test a; printf test;"
                       "test ''; printf test; env false; printf env")
    assert result.stdout == "greptestenv"
    assert result.stderr.count("effect denied") == 2
