"""Git in the default box, against git outside."""

from support.everyday import needs, write_files

# The same commits get the same ids.
FIXED_DATES = "export GIT_{AUTHOR,COMMITTER}_DATE='2020-01-01 00:00 +0000'"


def test_everyday_git(everyday):
    everyday.write({"a.txt": "one\n", ".github/workflows/ci.yml": "on: push\n",
                    ".vscode/settings.json": "{}\n", ".env": "KEY=made-up\n",
                    ".gitignore": ".env\n"})
    everyday.commit()
    output = everyday.same(
        FIXED_DATES,
        "echo two >>a.txt && echo Second >/tmp/m && git commit -aF /tmp/m",
        "echo three >>a.txt && git diff >/tmp/p.patch && git checkout a.txt",
        "git apply /tmp/p.patch && git commit -am Third",
        "GIT_SEQUENCE_EDITOR='sed -i 2s/pick/fixup/' git rebase -qi HEAD~2",
        "echo four >>a.txt && touch new && git stash -u && git stash pop",
        "git stash && git stash drop && git clean -f",
        "git branch -m trunk",
        "git config user.name 'Someone Else' && git config user.name",
        "git init -qb main /tmp/r && git -C /tmp/r commit --allow-empty -m First",
        "git init -qb trunk --bare /tmp/everyday-origin.git",
        "git remote add origin /tmp/everyday-origin.git",
        "git push -u origin trunk",
        "git clone -q /tmp/everyday-origin.git /tmp/c && echo five >/tmp/c/b.txt",
        "(cd /tmp/c && git add . && git commit -qm Fifth && git push -q origin trunk trunk:topic)",
        "git pull",
        "git switch topic && git switch - && git branch -d topic",
        "git gc -q && git status && git log --format='%h %an %s' && cat .git/config")
    assert "up to date with 'origin/trunk'" in output and "Fifth" in output


def test_the_users_global_settings_apply(everyday):
    needs("git-lfs")
    write_files(everyday.home, {".ignored": "*.log\n",
                                ".local/bin/rot13": "#!/bin/sh\nexec tr a-z n-za-m\n"})
    everyday.put_on_path(everyday.home / ".local/bin")
    everyday.environment["GIT_CONFIG_NOSYSTEM"] = "1"
    everyday.write({".gitattributes": "*.note filter=rot\n"})
    everyday.commit()
    everyday.prepare("set -e; git config --global core.excludesFile '~/.ignored'; "
                     "for key in clean smudge; do git config --global filter.rot.$key rot13; done; "
                     "git config --global filter.rot.required true; git lfs install")
    output = everyday.same(
        FIXED_DATES,
        "git lfs track '*.bin'",
        "echo plain | tee a.log a.note a.bin && git add -A && git commit -m More",
        "git show HEAD:a.note HEAD:a.bin && git ls-files && git lfs ls-files",
        "rm a.note a.bin && git checkout . && cat a.note a.bin && git status")
    assert "cynva\n" in output and "oid sha256:" in output and "a.log" not in output


def test_tracked_files_that_are_named_like_secrets(everyday):
    everyday.write({"fixtures/server.pem": "old key\n", ".env.test": "KEY=old\n", "a.txt": "a\n"})
    everyday.commit()
    everyday.prepare("set -e; git switch -qc other; echo new key >fixtures/server.pem; "
                     "echo KEY=new >.env.test; echo key >fixtures/added.key; git add .; "
                     "git commit -qm Other; git switch -q main; mv ../project ../origin; "
                     "cd ..; git clone -q origin project")
    output = everyday.same(
        FIXED_DATES,
        "git status --short && cat .env.test fixtures/server.pem",
        "echo b >>a.txt && git commit -am 'Beside them'",
        "echo MORE=1 >>.env.test && sed -i s/old/edited/ fixtures/server.pem && git stash",
        "git checkout other && cat .env.test fixtures/* && git status --short",
        "git checkout main && git stash pop && git commit -am Both && git show",
        "git reset --hard origin/other && git status")
    assert "KEY=new\nkey\nnew key\n" in output and "+edited key" in output
