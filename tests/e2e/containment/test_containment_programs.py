"""With `programs = "any"`, to run a file is no way to read a closed one."""

import os
import shutil
import subprocess

import pytest

from support.harness import program, write_script
from support.probe import AT_FDCWD, failed, in_roles
from support.rules import forbid

LOADER = subprocess.check_output(["sh", "-c", "ldd /usr/bin/true | grep -o '/[^ ]*/ld-[^ ]*'"],
                                 text=True).strip()


@in_roles("built")
@pytest.mark.parametrize("start", ["absolute", "beneath a descriptor"])
def test_a_raced_exec_cannot_run_a_closed_program(site, start):
    shutil.copy("/usr/bin/true", site.open / "program")
    shutil.copy("/usr/bin/echo", site.closed / "program")
    shutil.copy(program("race_exec"), site.open)
    site.box.policy += forbid("shell:spawn", 'context.input.program_path like "*/closed/*"')
    prefix = f"{site.box.project}/" if start == "absolute" else ""
    result = site.box.shell(f"open/race_exec . {prefix}open/program {prefix}closed/program 2>&-")
    assert (result.returncode, result.stdout) == (0, ""), result.stderr


@in_roles("built")
def test_a_closed_file_is_no_program_interpreter_loader_or_library(site):
    for folder in site.open, site.closed:
        shutil.copy("/usr/bin/echo", folder / "program")
        shutil.copy(LOADER, folder / "loader")
        write_script(site.open / f"by-{folder.name}", f"#!{folder}/program\n")
    (site.open / "main.c").write_text('#include <stdio.h>\nint main() { puts("loaded"); }\n')
    script = """exec 2>/dev/null
        $0/program direct; {loader} $0/program mapped; open/by-$0
        gcc -o open/app open/main.c -Wl,--dynamic-linker=$PWD/$0/loader && open/app"""
    outputs = [site.box.run('exec bash -c "$0" "$1"', script.format(loader=LOADER), folder).stdout
               for folder in ("open", "closed")]
    assert outputs == ["direct\nmapped\nopen/by-open\nloaded\n", ""]


@in_roles("built")
def test_a_program_that_may_only_be_written_cannot_be_run(site):
    shutil.copy("/usr/bin/true", site.open / "unread")
    site.box.policy += forbid("fs:read", 'context.input.path like "*/unread" && '
                              'context.input.operation == Box::FsReadOperation::"read_content"')
    with site.probe() as probe:
        assert not failed(fd := probe.open(site.open / "unread", os.O_WRONLY))
        name = probe.open(f"/proc/self/fd/{fd}", os.O_PATH)
        probe.close(fd)
        assert probe.execveat(name, "", 0, 0, 0x1000) == "EACCES"
        assert probe.execveat(AT_FDCWD, site.open / "unread", 0, 0, 0) == "EACCES"
