"""Random calls on awkward paths end as the kernel itself ends them."""

import subprocess

import pytest

from support.harness import PERMIT_FILES, PERMIT_SHELL

RANDOM_CALLS = """
import errno, os, random, stat, sys
random.seed(int(sys.argv[1]))
top = os.path.abspath(sys.argv[2])

def text():
    names = random.choices(["a", "b", "c", "a", "b", ".", "..", ""], k=random.choice([1, 1, 2, 3]))
    return "/".join([names[0] or "a", *names[1:]])

def path():
    return random.choice(["", "", "", home + "/", "/proc/self/cwd/", f"/dev/fd/{dir}/"]) + text()

def open_file(name, flags):
    fd = os.open(name, flags, dir_fd=random.choice([None, dir]))
    mode = os.fstat(fd).st_mode
    os.close(fd)
    return stat.filemode(mode)

FLAGS = [os.O_RDONLY, os.O_WRONLY, os.O_CREAT, os.O_CREAT | os.O_EXCL, os.O_TRUNC | os.O_RDWR,
         os.O_NOFOLLOW, os.O_CREAT | os.O_NOFOLLOW, os.O_DIRECTORY, os.O_PATH | os.O_NOFOLLOW,
         os.O_DIRECTORY | os.O_NOFOLLOW]
def mode(name): return stat.filemode(os.stat(name).st_mode)
def own_mode(name): return stat.filemode(os.lstat(name).st_mode)
CALLS = [(open_file, path, lambda: random.choice(FLAGS))] * 4 + [
    (mode, path), (own_mode, path), (os.readlink, path), (os.mkdir, path), (os.mkdir, path),
    (os.rmdir, path), (os.unlink, path), (os.symlink, text, path), (os.rename, path, path),
    (os.link, path, path), (os.truncate, path, int), (os.utime, path),
    (os.chmod, path, lambda: 0o750), (os.access, path, lambda: os.X_OK)]

for round in range(30):
    home = f"{top}/{round}" + "/deep" * 12
    os.makedirs(home)
    os.chdir(home)
    dir = os.open(".", os.O_RDONLY)
    for _ in range(60):
        call, *makers = random.choice(CALLS)
        arguments = [make() for make in makers]
        try:
            result = call(*arguments)
        except OSError as error:
            result = errno.errorcode[error.errno]
        print(call.__name__, str(arguments).replace(home, "HOME"), result)
    os.close(dir)
"""


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("place", ["inside", "/tmp/inside"])
def test_same_results_as_the_kernel(box, seed, place):
    box.policy = PERMIT_SHELL + PERMIT_FILES
    outside = subprocess.run(["/usr/bin/python3", "-c", RANDOM_CALLS, str(seed), box.root / "out"],
                             capture_output=True, text=True, check=True)
    inside = box.run(f'exec python3 -c "$0" {seed} {place}', RANDOM_CALLS)
    assert inside.returncode == 0, inside.stderr
    pairs = zip(inside.stdout.splitlines(), outside.stdout.splitlines(), strict=True)
    assert [pair for pair in pairs if pair[0] != pair[1]] == []


@pytest.mark.parametrize("folder", ["d", "/tmp/d"])
def test_a_removed_directory_behaves_as_outside(box, folder):
    box.policy = PERMIT_SHELL + PERMIT_FILES
    script = f"""mkdir -p {folder}/a/b "{folder}/a/b (deleted)"; cd {folder}; echo top > file
        cd a/b; rmdir ../b; echo other > "../b (deleted)/file"
        cat ../../file /proc/self/cwd/../../file; ls -A; echo $?; stat -c %h .
        cat file || touch new || echo gone; cd ..; ls"""
    assert box.shell(script).stdout == "top\ntop\n0\n0\ngone\nb (deleted)\n"
