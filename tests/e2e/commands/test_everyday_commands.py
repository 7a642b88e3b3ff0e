"""Under a policy that permits the workspace, a command line does what it does outside a box."""

import os
import shutil
import stat
import subprocess

import pytest

from support.harness import PERMIT_SHELL, SYSTEM_PATH

PERMIT_PROJECT = """permit(principal, action in [Box::Action::"fs:read", Box::Action::"fs:write",
    Box::Action::"fs:delete", Box::Action::"fs:move"], resource)
    when { context.input.path == "~/project" || context.input.path like "~/project/*" };\n"""

COMMANDS = {
    "streams": r"""
        cat notes.txt | sort -r | uniq -c | head -n 2
        cat <<< "here $((1 + 2))" > out; cat out
        printf 'cat <<END > doc\nline $PWD\nEND\n' > s.sh; source s.sh; cat doc
        diff <(sort notes.txt) <(sort -r notes.txt)
        echo hi > >(tee copy | tr a-z A-Z > upper); wait $!; cat upper copy
        echo problem > /dev/stderr; echo fine > /dev/stdout
        echo piped | cat /dev/stdin /dev/null
        exec 3< notes.txt; cat /dev/fd/3; cat /proc/self/fd/3
        exec 4> log; echo one >&4; echo two >> /dev/fd/4; cat log
        { echo a > /proc/$BASHPID/fd/1; } | cat
        while read -r line; do echo "<$line>"; done < notes.txt
        echo more >> notes.txt; : > empty; wc -c notes.txt empty
        set -o noclobber; echo x > notes.txt; echo y >| notes.txt
        exec 5<> both; echo rw >&5; cat both
        head -c 16 /dev/zero | od -An -tx1; head -c 8 /dev/urandom | wc -c
        mkfifo pipe; cat pipe & echo through > pipe; wait
        mkfifo pipe; timeout 0.2 cat pipe; echo $?
        (echo a > first) & (echo b > second) & wait; cat first second
    """,
    "looking": r"""
        echo src/*.c src/*/* .h* nothing*
        shopt -s globstar; echo **/*.h
        ls -A . src; ls -R src
        ls -n --time-style=+%Y src/main.c link
        stat -c '%n %a %s %F %h' notes.txt link run.sh; stat -L -c %s link
        find . -name '*.c' -o -type l | sort
        find src -type f -exec wc -l {} + | sort
        find src -name '*.c' -execdir cat {} \; | sort
        find . -type f -print0 | sort -z | xargs -0 -n 2 cksum
        grep -rn main . | sort; grep -c a notes.txt missing
        [ -f notes.txt ] && [ -d src ] && [ -L link ] && [ -x run.sh ] && [ -w src ] && echo all
        [ -x notes.txt ] || [ -e dangling ] || [ -e notes.txt/ ] || echo none
        readlink link; readlink -f src/../link; realpath src/deep/..
        cd src/deep && pwd -P && cd ../.. && pushd src > /dev/null && ls && cd notes.txt
        cd shortcut && pwd && pwd -P && cat ../main.c
        du -ab src/deep | grep util.h; stat -f -c %l .
        cat missing src notes.txt/x loop dangling
        file notes.txt run.sh link; sha256sum notes.txt; cmp notes.txt link
        jq -r .name data.json; awk '{ n += length } END { print n }' notes.txt
        cat 'with space/é ü.txt'; ls 'with space'
        which cat; type ls; command -v sed no-such-program
    """,
    "copying": r"""
        cp notes.txt copy; cp -p run.sh kept; cp -n data.json copy; stat -c %Y kept
        cp -a src backup; stat -c '%n %Y' backup/main.c backup/deep; cp -rL shortcut real
        cp -l notes.txt hard; cp -s notes.txt soft; cp --backup=numbered data.json notes.txt
        mv notes.txt renamed; mv renamed src/; mv -n data.json run.sh; mv missing x
        mv src lib; mv lib/deep .; mv -T lib deep
        mv src /tmp/box-test-$$ && mv /tmp/box-test-$$ back
        mkdir -p a/b/c "$PWD/d/e" src/deep; mkdir -m 700 private; mkdir src
        install -D -m 750 run.sh bin/tool; install -d share/doc
        ln notes.txt hard; ln -s src/main.c soft; ln -sfn src shortcut; ln -sr run.sh src/up
        ln -s /usr/bin/env outside; ln -P link second; ln src nope
        rm notes.txt link; rm -r src; rm -f missing; rm missing 'with space'
        rmdir src; mkdir -p x/y; rmdir -p x/y; rmdir shortcut/ .; unlink dangling
        find src -name '*.h' -delete; find . -type d -empty
        tar cf all.tar src link run.sh; mkdir out; tar xpf all.tar -C out; rm all.tar
        tar czf - src | tar tzf - | sort
        gzip -k notes.txt; zcat notes.txt.gz; rm notes.txt; gzip -d notes.txt.gz
        split -l 1 notes.txt part-; cat part-*
        dd if=notes.txt of=block bs=2 count=2 seek=1 status=none; truncate -s 9 block
    """,
    "editing": r"""
        sed -i s/pear/plum/ notes.txt; sed -i.bak 1d src/main.c
        sed -i --follow-symlinks s/a/A/ link; sed -n 'w saved' notes.txt
        sort -o notes.txt notes.txt; cat notes.txt
        awk '{ print > $1 ".txt" }' notes.txt
        sed s/fig/date/ notes.txt > new; diff -u notes.txt new > p; patch notes.txt p; rm p
        touch fresh; touch -d 2001-02-03 notes.txt; touch -hr notes.txt link; stat -c %Y link
        chmod 600 notes.txt; chmod -R go-rx src; chmod +x link; chmod 644 dangling
        chown "$(id -u):$(id -g)" notes.txt; chgrp -h "$(id -g)" link
        umask 077; echo s > secret; mkdir closed; umask 0; echo o > open; mkfifo fifo
        name=$(mktemp -p .); echo t > "$name"; mv "$name" final; rmdir "$(mktemp -d -p .)"
        name=$(mktemp); echo t > "$name"; cat "$name"; rm "$name"
        echo through > dangling; cat nowhere; echo no > src; echo no > missing/x; echo no > new/
        exec 3< notes.txt; rm notes.txt; cat <&3; cat /dev/fd/3
        mkdir gone; cd gone; rmdir ../gone; touch x
        ./run.sh one; bash run.sh two; sh -c 'cat notes.txt'; env -i cat link
        ls src/*.c | xargs -I{} cp {} {}.orig; seq 8 | xargs -P 4 -I{} touch n{}
    """,
}


def populate(project):
    files = {"notes.txt": "pear\napple\nfig\napple\n", "data.json": '{"name": "box"}\n',
             "run.sh": '#!/bin/sh\necho "ran $1"\n', ".hidden": "", "with space/é ü.txt": "ü\n",
             "src/main.c": "int main;\nint x;\n", "src/deep/util.h": "int util;\n",
             "src/deep/util.c": "int util;\n"}
    for name, text in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    (project / "run.sh").chmod(0o755)
    for name, target in {"link": "notes.txt", "shortcut": "src/deep", "dangling": "nowhere",
                         "loop": "loop"}.items():
        (project / name).symlink_to(target)
    for path in project.rglob("*"):
        os.utime(path, (10**9, 10**9), follow_symlinks=False)


def describe(path):
    status = path.lstat()
    content = (os.readlink(path) if path.is_symlink() else
               path.read_bytes() if path.is_file() else None)
    return stat.filemode(status.st_mode), status.st_nlink, content


def as_script(lines):
    """Each line gets a copy of the project, and says where its output starts and how it ended."""
    return "".join(f"echo '== {index}'; echo '== {index}' >&2; (cd {index}; {line}\n); echo $?\n"
                   for index, line in enumerate(lines))


def observe(box, lines, run):
    shutil.rmtree(box.project)
    for index in range(len(lines)):
        populate(box.project / str(index))
    result = run(as_script(lines))
    tree = {str(path.relative_to(box.project)): describe(path) for path in box.project.rglob("*")}
    # Box's closing line counts the denials of start-up probes too, such as ~/.magic.
    stderr = result.stderr.partition("== 0\n")[2].partition("strands-box: ")[0]
    return result.returncode, result.stdout, stderr, tree


def lines_of(group):
    return [line.strip() for line in COMMANDS[group].strip().splitlines()]


@pytest.mark.parametrize("group", COMMANDS)
def test_same_output_status_and_tree_as_outside(box_anywhere, group):
    box = box_anywhere
    box.policy = PERMIT_SHELL + PERMIT_PROJECT

    def outside(script):
        return subprocess.run(["bash", "-c", script], cwd=box.project, capture_output=True,
                              stdin=subprocess.DEVNULL, text=True,
                              env={"PATH": SYSTEM_PATH, "HOME": str(box.home)})

    expected = observe(box, lines_of(group), outside)
    actual = observe(box, lines_of(group), box.shell)
    assert f"== {len(lines_of(group)) - 1}\n" in expected[1]
    for got, wanted in zip(actual, expected):
        assert got == wanted
