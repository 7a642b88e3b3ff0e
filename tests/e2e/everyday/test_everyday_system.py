"""What any project does, in the default box as outside."""

import shlex

from support.everyday import needs, write_files


def test_the_system_s_own_tools(everyday):
    needs("ps", "ss", "openssl", "tput")
    write_files(everyday.home, {".local/bin/greet": "#!/bin/sh\necho hello $1\n"})
    everyday.put_on_path(everyday.home / ".local/bin")
    everyday.environment["TZ"] = "Asia/Kolkata"
    output = everyday.same(
        "ps aux | grep -c '[p]s aux$'", "pgrep -l bash | grep -o -m1 bash",
        "ss -ltn 2>&- | head -c5",
        "free -m | awk '{ print $1, $2 }'", "openssl rand -hex 4 | wc -c", "tput cols", "! tty",
        "script -qec tty /dev/null | tr -d '0-9\\r'", "flock /tmp/l true", "greet you",
        "date -d @0 +%H:%M", "locale charmap", "id -un", "nproc",
        "rm $(mktemp -p /var/tmp)", "getent passwd nobody | cut -d: -f3",
        "dpkg -L bash 2>&- | wc -l", "man -w ls 2>&- | cat")
    assert "hello you\n05:30\nUTF-8\n" in output


def test_a_server_lasts_from_one_command_to_the_next(everyday):
    everyday.write({"page": "served\n"})
    commands = [
        "nohup python3 -m http.server -b 127.0.0.1 8123 >/dev/null 2>&1 & echo $! >/tmp/pid",
        "until curl -sf localhost:8123/page; do kill -0 $(cat /tmp/pid) || exit; sleep 0.1; done",
        "ss -ltn | grep -c 127.0.0.1:8123",
        "kill $(cat /tmp/pid); while pgrep -f 'http[.]server -b' >/dev/null; do sleep 0.1; done",
        "curl -s localhost:8123/page; echo $?"]
    everyday.write({"steps": "".join(f"bash -c {shlex.quote(each)}\n" for each in commands)})
    assert everyday.verb("init", "--", "/usr/bin/dash").returncode == 0
    result = everyday.verb("run", "--", "steps")
    assert result.stdout == everyday.outside("dash steps").stdout == "served\n1\n7\n", result.stderr


def test_a_monorepo_is_whole_from_one_of_its_packages(everyday):
    needs("npm")
    everyday.write({
        "package.json": '{"private": true, "workspaces": ["packages/*"]}',
        "packages/lib/index.js": "exports.answer = 42;\n",
        "packages/app/package.json": '{"scripts": {"test": "node test.js"}}',
        "packages/app/test.js": "console.log(require('../lib').answer);\n"})
    everyday.commit()
    everyday.write({"packages/lib/index.js": "exports.answer = 43;\n"})
    everyday.directory = everyday.project / "packages/app"
    output = everyday.same("pwd", "git status --short", "git commit -qam x", "git log --format=%an",
                           "npm test --silent")
    assert output.endswith("/packages/app\n M ../lib/index.js\nOperator\nTest\n43\n")
