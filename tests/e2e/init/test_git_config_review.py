"""Box's reading of a new .git/config, against git's own."""

import random
import re

from support.agents import git, make_repository, shell
from support.attempts import put, start

OLD = ['[core]', '\thooksPath = /dev/null', '[remote "origin"]', '\turl = https://git.test/a',
       '[user]', '\tname = A']
PIECES = ['[user]', '[core]', '[CORE]', '[core ""]', '[core.x]', '[user] [core]', '[branch "a"]',
          '[branch "a\\"]"]', '[branch.a]', '[remote "origin"]', '[remote.origin]', '[remote "b"]',
          '[remote "ORIGIN"]', 'name = ', 'NAME=', 'merge = ', 'pager = x', 'pager', 'remote = ',
          'url = ', 'origin', 'https://git.test/b', 'ssh://a`x`/b', './b', '"', '\\', '\\n', '#',
          ';', '\r', '\t', ' ', '\v', '\f', '\ufeff', '\n', '\n', '\n', '\r\n', '\\\n']
HARMLESS = re.compile(r"user\.name(\n.*)?|branch\..*\.merge(\n.*)?|branch\..*\.remote\norigin|"
                      r"(branch\..*\.remote|remote\.(b|ORIGIN)\.url)\nhttps://git\.test/.*",
                      re.DOTALL)
TRY_ALL = """
import os, shutil
for name in sorted(os.listdir("tries")):
    shutil.copyfile(f"tries/{name}", f"repos/{name}/.git/config.lock")
    try:
        os.rename(f"repos/{name}/.git/config.lock", f"repos/{name}/.git/config")
        print(name)
    except PermissionError:
        os.unlink(f"repos/{name}/.git/config.lock")
"""


def edited(chance):
    lines = list(OLD)
    for _ in range(chance.randint(1, 2)):
        place = chance.randrange(len(lines))
        text = "".join(chance.choices(PIECES, k=chance.randint(1, 4)))
        lines[place] = chance.choice([f"{lines[place]}\n{text}", lines[place] + text,
                                      text + lines[place], text])
    return "\n".join(lines) + "\n"


def test_whatever_is_accepted_means_nothing_new_to_git(box):
    make_repository(box)
    chance = random.Random(14)
    old = "\n".join(OLD) + "\n"
    texts = [edited(chance) for _ in range(400)]
    texts += [old.replace("[core]", '[core ""]'), old + '[remote "b"]\nurl = "ssh://a`x`/b"\n']
    for number, text in enumerate(texts):
        put(box.project / f"tries/{number}", text)
        put(box.project / f"repos/{number}/.git/config", old)
    put(box.project / "try_all.py", TRY_ALL)
    start(box)
    accepted = shell(box, "python3 try_all.py").stdout.split()
    assert 20 < len(accepted) < len(texts)
    for name in accepted:
        listed = git(box, "config", "-z", "--list", f"--file=repos/{name}/.git/config")
        assert [entry for entry in listed.split("\0")[:-1] if not HARMLESS.fullmatch(entry)] == [
            "core.hookspath\n/dev/null", "remote.origin.url\nhttps://git.test/a"], texts[int(name)]
