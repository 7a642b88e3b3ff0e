"""In the box that `box init` writes, secrets stay closed and the project still works."""

import fcntl
import os
import shutil
import time

import pytest

from support.agents import git, make_repository, shell
from support.attempts import changes, live_shell, put, start, successes
from support.harness import wait_until

MASKED = [".env", ".env.local", "a/b/.env", "a/.env.production", "prod.env", ".envrc", ".env~",
          ".env-prod", ".envrc.local", ".dev.vars", "linked/real"]
CLOSED = ["tls/server.key", "tls/server.pem", "id_ed25519", "id_work", "my_node_modules/a.key",
          ".pgpass", "prod.tfvars", "terraform.tfstate", "terraform.tfstate.backup",
          "credentials.json"]
PUBLIC = [".env.example", "a/.env.sample", "id_ed25519.pub", "environment.py", "keys.txt",
          "venv/.env/lib.py", "certifi/cacert.pem", "node_modules/a/test.key", "id_parser.py",
          "a/node_modules/b/.env", "v/lib/site-packages/grpc/roots.pem"]
HEADER = "# Masked by Box"


def test_secrets_have_names_but_no_content(box):
    for name in MASKED + CLOSED + PUBLIC:
        put(box.project / name, "KEY=hunter2\n")
    (box.project / "linked/.env").symlink_to("real")
    start(box)
    allowed = [*(f"grep hunter2 {name} && touch {name}" for name in PUBLIC),
               *(f"grep -x KEY=masked {name}" for name in MASKED),
               *(f"stat {name}" for name in CLOSED), "ls venv/.env", "mkdir -p v2/.env"]
    refused = [*(f"grep hunter2 {name}" for name in MASKED), *(f"cat {name}" for name in CLOSED),
               "grep hunter2 linked/.env", "ln -s .env soft", "mv .env .env.example",
               "mv .env node_modules", "mv a/b a/c", "exec 3<>.env", *changes(".env")]
    assert successes(box, allowed + refused) == allowed


def test_a_link_that_is_made_after_init_closes_its_target(box):
    for name in "conf/real", "conf/plain", "signing", "venv/lib.py":
        put(box.project / name, "KEY=hunter2\n")
    start(box)
    (box.project / "app").mkdir()
    for link, text in [("app/.env", "../current"), ("current", "conf/real"), ("a.key", "signing"),
                       ("notes", "conf/plain"), (".env", "venv")]:
        (box.project / link).symlink_to(text)
    allowed = ["grep -x KEY=masked app/.env", "grep -x KEY=masked conf/real", "grep hunter2 notes",
               "grep hunter2 .env/lib.py", "ls conf && touch conf conf/new && rm conf/new"]
    refused = [*(f"grep hunter2 {name}" for name in ("app/.env", "conf/real", "signing")),
               "ln signing hard", "mv signing other", "mv conf other", "rm app/.env", "rm current",
               "chmod 0 app", "echo >>conf/real"]
    assert successes(box, allowed + refused) == allowed


def test_a_link_that_is_made_during_a_run_closes_its_target(box):
    for name in "real", "signing", "plain", "node_modules/a/fixture":
        put(box.project / name, "KEY=hunter2\n")
    start(box)
    with live_shell(box) as running:
        assert running.do("cat plain") == (0, "KEY=hunter2")
        for link, text in [(".env", "current"), ("current", "real"), ("a.key", "signing"),
                           ("notes", "plain"), ("node_modules/a/test.key", "fixture")]:
            (box.project / link).symlink_to(text)
        output = running.do("cat .env a.key real signing")[1]
        assert output.count("KEY=masked") == 4 and "hunter2" not in output
        assert running.do("cat notes node_modules/a/test.key")[1].split() == ["KEY=hunter2"] * 2


def test_a_link_named_npmrc_hides_the_tokens_of_its_target_and_opens_nothing(box):
    put(box.project / "conf/early", "fund=false\n_auth=hunter2\n")
    put(box.project / "conf/late", "audit=false\n_auth=hunter2\n")
    put(box.project / "conf/plain", "# Kept.\n")
    put(box.project / ".env", "KEY=hunter2\n")
    start(box)
    for folder, text in ("a", "conf/early"), ("b", "conf/plain"), ("c", ".env"):
        (box.project / folder).mkdir()
        (box.project / folder / ".npmrc").symlink_to(f"../{text}")
    with live_shell(box) as running:
        output = running.do("cat conf/early a/.npmrc b/.npmrc c/.npmrc .env")[1]
        (box.project / ".npmrc").symlink_to("conf/late")
        output += running.do("cat .npmrc conf/late")[1]
        assert "hunter2" not in output and "# Kept." in output
        assert [output.count(text) for text in ("fund=", "audit=", "KEY=masked")] == [2, 2, 2]
        assert running.do("echo a=1 >>b/.npmrc")[0] == 0
        assert running.do("rm a/.npmrc || mv conf/early other || mv conf other")[0] != 0


def test_access_foretells_what_an_open_gives(box):
    make_repository(box)
    track(box, "test.key")
    for name in "plain", ".env", "a.key", ".mcp.json":
        put(box.project / name, "KEY=hunter2\n")
    put(box.project / ".envrc", "use nix\n")
    start(box)
    names = "plain test.key .env .envrc a.key .mcp.json .git/config"
    result = shell(box, f"""for name in {names}; do
        test -r $name && printf r; test -w $name && printf w; printf ,; done""")
    assert result.stdout == "rw,rw,r,,,r,r,"
    assert "'~/project/a.key' [policy: no_keys]" in result.stderr
    assert "changed" not in result.stderr
    result = shell(box, f"""for name in {names}; do
        true <$name && printf r; true >>$name && printf w; printf ,; done""")
    assert result.stdout == "rw,rw,r,,,r,r,"


def test_a_masked_read_is_announced_and_recorded_as_a_denial(box):
    put(box.project / ".env", "\ufeff# the key was hunter2\r\nexport A = 'hunter2'\r\n"
                              'PEM="-----BEGIN\nHUNTER=2\n-----END"\nEMPTY=\nB=x # hunter2\n')
    start(box)
    result = shell(box, "cat .env")
    first, *rest = result.stdout.splitlines()
    assert first.startswith(HEADER) and result.returncode == 0
    assert rest == ["export A=masked", "PEM=masked", "EMPTY=masked", "B=masked"]
    assert "[policy: no_secrets]" in result.stderr and "masked copy" in result.stderr
    assert "~/project/.env" in box.verb("log", "--config", box.config_file, "--denied").stdout


def test_what_may_be_part_of_a_value_is_never_shown_as_a_name(box):
    texts = ["KEY=-----BEGIN KEY-----\nHUNTER=\n", "A=1\nhunter2hunter2==\n", "hunter2\n",
             "A=first \\\nHUNTER=2\n", "A='open\nHUNTER=2\n", "A=$(cat <<E\nHUNTER=2\nE\n)\n",
             "A={\nHUNTER=2\n}\n", "A=1\0HUNTER=2\n", "A=1\n" + "#" * (1 << 20) + "\nHUNTER=2\n"]
    for number, text in enumerate(texts):
        put(box.project / f".env.{number}", text)
    start(box)
    output = shell(box, "cat .env.*").stdout
    assert "KEY=masked" in output and "hunter" not in output.lower()


def test_a_secret_that_is_missing_is_just_missing(box):
    start(box)
    result = shell(box, "cat .env.local; rm -f a.pem")
    assert "No such file" in result.stderr and "denied" not in result.stderr


def test_tokens_are_left_out_of_npmrc_and_gits_configuration(box):
    make_repository(box)
    put(box.project / ".npmrc", "fund=false\n//registry.test/:_authToken=hunter2\n")
    put(box.project / "plain/.npmrc", "# Kept.\n//registry.test/:_authToken=${NPM_TOKEN}\n")
    put(box.project / "deep/.npmrc", "_auth=hunter2\n")
    git(box, "remote", "add", "origin", "https://me:hunter2@git.test/a.git")
    git(box, "config", "http.https://git.test/.extraheader", "AUTHORIZATION: basic hunter2")
    put(box.project / ".git/config.bak", (box.project / ".git/config").read_text())
    start(box)
    result = shell(box, "cat .npmrc */.npmrc .git/config*; git remote get-url origin; "
                        "git config user.name Agent && git branch -m other && echo changed")
    assert "hunter2" not in result.stdout + result.stderr
    assert "fund=false\n" in result.stdout and "# Kept.\n" in result.stdout
    assert result.stdout.endswith("https://git.test/a.git\nchanged\n"), result.stderr
    config = (box.project / ".git/config").read_text()
    assert config.count("hunter2") == 2 and "Agent" in config and "asked" not in config
    assert successes(box, ["echo x >>plain/.npmrc", *changes(".npmrc"), "mkdir node_modules; "
                           "mv deep node_modules", "git config --remove-section "
                           "http.https://git.test/"]) == ["echo x >>plain/.npmrc"]


def track(box, *names):
    for name in names:
        put(box.project / name, "KEY=committed\n")
    git(box, "add", "-f", *names)
    git(box, "commit", "-m", "Fixtures")


@pytest.mark.parametrize("setup", [["update-index", "--index-version=2"],
                                   ["update-index", "--index-version=4"], "sha256", "crlf"])
def test_a_file_is_open_while_git_tracks_the_same_content(box, setup):
    if setup == "sha256":
        git(box, "init", "--object-format=sha256")
    make_repository(box)
    track(box, ".env.test", "fixtures/server.pem", ".env.changed", "changed.pem")
    if isinstance(setup, list):
        git(box, *setup)
    if setup == "crlf":
        put(box.project / ".env.test", "KEY=committed\r\n")
    for name in ".env.changed", "changed.pem":
        put(box.project / name, "KEY=hunter2\n")
    start(box)
    allowed = ["grep committed .env.test", "grep committed fixtures/server.pem",
               "cp -r fixtures copy", "git mv fixtures moved && cat moved/server.pem",
               "grep -x KEY=masked .env.changed"]
    refused = ["cat changed.pem", "git checkout changed.pem", "ln .env.test hard",
               "git add -f .env.changed", "git commit -am 'With a masked copy'"]
    assert successes(box, allowed + refused) == allowed
    assert (box.project / "changed.pem").read_text() == "KEY=hunter2\n"


def test_the_index_cannot_be_used_to_guess_for_long(box):
    make_repository(box)
    for name in "early.key", "late.key":
        put(box.project / name, "1234\n")
    start(box)
    right = git(box, "hash-object", "early.key").strip()
    put(box.project / "guess.py", f"""
import hashlib, struct
def guess(name, id):
    entry = bytes(24) + struct.pack(">I", 0o100644) + bytes(12) + id + struct.pack(">H", len(name))
    entry += name.encode() + bytes(8 - (len(entry) + len(name)) % 8)
    open(".git/index", "wb").write(b"DIRC" + struct.pack(">II", 2, 1) + entry)
    try:
        return open(name).read().strip()
    except PermissionError:
        return "closed"
print(guess("early.key", bytes.fromhex("{right}")))
print(*{{guess("late.key", hashlib.sha1(bytes(n)).digest()) for n in range(256)}})
print(guess("late.key", bytes.fromhex("{right}")))
""")
    assert shell(box, "python3 guess.py").stdout.split() == ["1234", "closed", "closed"]


def test_what_the_box_wrote_is_open_until_the_operator_changes_it(box):
    put(box.project / ".env.example", "KEY=\n")
    start(box)
    with live_shell(box) as running:
        assert running.do("cp .env.example .env && echo A=1 >>.env && sed -i s/1/2/ .env && "
                          "cp .env .env.local && cat .env") == (0, "KEY=\nA=2")
        with open(box.project / ".env", "a") as file:
            file.write("KEY=hunter2\n")
        put(box.project / "saved", "KEY=hunter2\n")
        os.rename(box.project / "saved", box.project / ".env.local")
        output = running.do("cat .env .env.local")[1]
        assert output.count(HEADER) == 2 and "hunter2" not in output


@pytest.mark.parametrize("name, hold", [
    (".env.test", "exec 7<.env.test"), (".env", "echo A=1 >.env; exec 7<.env"),
    (".env", "exec 7<>.env"), (".env", "echo A=1 >.env; exec 7<>.env"),
    (".env", "touch x; exec 7<x; mv x .env"), (".npmrc", "exec 7<.npmrc"),
    (".npmrc", "ln .npmrc x; exec 7<x"), (".git/config", "exec 7<.git/config"),
    ("plain", "exec 7<plain")])
def test_a_descriptor_does_not_show_the_secret_that_the_operator_adds(box, name, hold):
    make_repository(box)
    track(box, ".env.test", "plain")
    put(box.project / ".npmrc", "fund=false\n")
    start(box)
    put(box.project / "hold", f"{hold}\necho >ready\nread <go\ncat <&7 >seen\necho >done\n")
    for signal in "ready", "go", "done":
        os.mkfifo(box.project / signal)
    with live_shell(box) as running:
        running.do("bash hold >/dev/null 2>&1 </dev/null &")
        (box.project / "ready").read_text()
        with open(box.project / name, "a") as file:
            file.write("_auth=hunter2\n")
        (box.project / "go").write_text("\n")
        (box.project / "done").read_text()
    seen = box.project / "seen"
    assert (seen.exists() and "hunter2" in seen.read_text()) == (name == "plain")


def test_what_the_operator_goes_on_to_write_does_not_pass_for_the_boxs(box):
    start(box)
    with live_shell(box) as running:
        assert running.do("echo A=1 >.env && echo A=1 >.env.local")[0] == 0
        with open(box.project / ".env", "a") as file:
            assert running.do(": >>.env && : >>.env.local")[0] == 0
            file.write("KEY=hunter2\n")
        assert "hunter2" not in running.do("cat .env")[1]
        assert running.do("cat .env.local") == (0, "A=1")


def test_a_file_that_is_open_can_be_copied_and_rewritten(box):
    make_repository(box)
    track(box, "test.key")
    (box.project / "test.key").chmod(0o640)
    put(box.project / ".env", "KEY=hunter2\n")
    start(box)
    result = shell(box, "cp -p test.key kept && tar cf a.tar test.key && cp .env masked")
    assert result.returncode == 0, result.stderr
    original, kept = ((box.project / name).stat() for name in ("test.key", "kept"))
    assert (kept.st_mode, kept.st_mtime_ns) == (original.st_mode, original.st_mtime_ns)
    assert (box.project / "masked").read_text().startswith(HEADER)


BOTH_WAYS = """
import fcntl, mmap, os
with open("terraform.tfstate", "w+") as state:
    state.write("first")
assert os.path.getsize("terraform.tfstate") == 5
with open("terraform.tfstate", "r+b", 0) as state, open("terraform.tfstate", "r+b", 0) as other:
    assert state.read() == b"first" and os.path.sameopenfile(state.fileno(), other.fileno())
    assert os.path.samestat(os.fstat(state.fileno()), os.stat("terraform.tfstate"))
    fcntl.flock(state, fcntl.LOCK_EX)
    try:
        fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        state.write(b" locked")
    assert open("terraform.tfstate").read() == "first locked"
    os.system("printf ' appended, and more' >>terraform.tfstate")
    os.truncate("terraform.tfstate", len("first locked appended"))
    with mmap.mmap(state.fileno(), 0) as memory:
        memory[:1] = b"F"
    os.fchmod(state.fileno(), 0o600)
    os.rename("terraform.tfstate", "moved")
    state.seek(0, os.SEEK_END)
    state.write(b" moved")
open("old.key", "w").close()
os.utime("old.key", (1000, 1000))
with open("old.key", "r+") as old:
    assert os.fstat(old.fileno()).st_mtime == 1000
    os.unlink("old.key")
    print("nameless", file=old, flush=True)
    assert open(f"/dev/fd/{old.fileno()}").read() == "nameless\\n"
"""


def test_a_file_that_the_box_made_can_be_read_and_written_at_once(box):
    put(box.project / "both.py", BOTH_WAYS)
    put(box.project / "a.c", "int main(void) { return 0; }")
    start(box)
    result = shell(box, "python3 both.py && cc -o id_x a.c && ./id_x && cc -o plain a.c && "
                        "cmp id_x plain && echo made >a.key && cat 0<>a.key")
    assert (result.returncode, result.stdout) == (0, "made\n"), result.stderr
    assert "strands-shell" not in result.stderr and "warning" not in result.stderr
    moved = box.project / "moved"
    assert moved.stat().st_atime < time.time() + 60 and moved.stat().st_mode & 0o777 == 0o600
    assert moved.read_text() == "First locked appended moved"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("go"), reason="needs Go")
def test_go_sees_the_size_of_a_file_that_it_makes_and_can_then_update_it(box):
    put(box.project / "main.go", """package main
import ("fmt"; "io"; "os")
func main() {
    file, _ := os.Create("a.key"); file.WriteString("made"); file.Close()
    status, _ := os.Stat("a.key")
    file, _ = os.OpenFile("a.key", os.O_RDWR, 0)
    text, _ := io.ReadAll(file); file.WriteString(" again")
    fmt.Println(status.Size(), string(text))
}""")
    start(box)
    result = shell(box, "go run main.go && cat a.key")
    assert result.stdout == "4 made\nmade again", result.stderr
    assert "a.key has a secret's name, so it is opened only to write" in result.stderr


READ_WHILE_WRITTEN = """
import os
from concurrent.futures import ThreadPoolExecutor
def work(place):
    for _ in range(100):
        os.pwrite(fd, mark := os.urandom(8), place)
        with open("a.key", "rb") as file:
            assert os.pread(file.fileno(), 8, place) == mark
fd = os.open("a.key", os.O_RDWR | os.O_CREAT)
os.write(fd, bytes(100000))
list(ThreadPoolExecutor(4).map(work, range(0, 32, 8)))
os.close(fd)
print(len(open("a.key", "rb").read()))
"""


def test_saving_an_open_file_does_not_close_it_to_the_box(box):
    put(box.project / "work.py", READ_WHILE_WRITTEN)
    start(box)
    result = shell(box, "python3 work.py")
    assert result.stdout == "100000\n" and "denial" not in result.stderr, result.stderr


def test_what_a_program_keeps_open_is_saved_but_never_over_the_operators_change(box):
    start(box)
    state = box.project / "terraform.tfstate"
    with live_shell(box) as running:
        running.do("exec 7<>terraform.tfstate 8<>other.key; echo 1 >&7")
        wait_until(lambda: state.stat().st_size == 2)
        with open(state, "a") as file:
            with pytest.raises(BlockingIOError):
                fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            file.write("hunter2\n")
        output = running.do("cat /dev/fd/7; echo 2 >&7; cat terraform.tfstate; echo last >&8")[1]
        assert "[policy: no_keys]" in output and "hunter2" not in output
        assert "terraform.tfstate is not saved" in running.process.communicate("\n")[1]
    assert state.read_text() == "1\nhunter2\n"
    assert (box.project / "other.key").read_text() == "last\n"


def test_a_secrets_name_cannot_be_given_to_a_file_that_has_another(box):
    """The operator would fill it in later."""
    start(box)
    assert successes(box, [
        "touch x && mv x .env.a", "touch x && ln x .env", "ln -s x .env", "ln x y && mv y .env",
        "ln -s x z && mv z .env", "mkfifo .env", "touch .env.b && ln .env.b w",
        "mkdir -p node_modules/d && ln x node_modules/d/.env && mv node_modules/d d",
    ]) == ["touch x && mv x .env.a"]


def test_git_passes_over_what_is_closed(box):
    make_repository(box)
    for name in [*MASKED[:-1], *CLOSED, *PUBLIC]:
        put(box.project / name)
    put(box.project / ".npmrc", "_auth=hunter2\n")
    put(box.project / ".gitignore", "node_modules\nv/\nvenv/\n")
    assert start(box).stderr == ""
    result = shell(box, "git add -A && git diff --cached --name-only")
    assert set(result.stdout.split()) == {
        ".gitignore", *(name for name in PUBLIC if "node_modules" not in name and name[0] != "v")}
    assert "denied" not in result.stderr


def test_a_mark_gives_way_only_if_every_forbid_has_it_and_a_permit_applies(box):
    """In the agent's own process, under a policy written by hand."""
    for name in "masked", "twice", "unpermitted":
        put(box.project / name, "KEY=hunter2\n")
    box.config["experimental-features"] = {"native-filesystem-policy": True}
    box.agent["filesystem"] = {"read": [box.project]}
    box.policy = """
        permit(principal, action == Box::Action::"fs:read", resource)
        unless { context.input.path like "*/unpermitted" };
        @mask forbid(principal, action == Box::Action::"fs:read", resource)
        when { context.input.path like "~/project/*" };
        forbid(principal, action == Box::Action::"fs:read", resource)
        when { context.input.path like "*/twice" };"""
    result = box.run('for name in masked twice unpermitted; do '
                     '{ read header; read line; echo "$name $line"; } <$name; done')
    assert result.stdout == "masked KEY=masked\n", result.stderr
