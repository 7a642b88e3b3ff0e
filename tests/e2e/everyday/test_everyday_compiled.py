"""C, CMake, Go, Java and Rust projects, in the default box as outside."""

import pytest

from support.everyday import install_rustup, needs

MAIN_C = """#include <stdio.h>
int main(void)
{
#ifdef DEBUG
    puts("debug");
#endif
    puts("hello");
}
"""
MAKEFILE = """app: main.c
\t$(CC) $(if $(DEBUG),-DDEBUG) -o $@ $<
elsewhere:
\t@d=$$(mktemp -d) && $(CC) -o $$d/app main.c && $$d/app
"""


def test_c_and_make(everyday):
    everyday.write({"main.c": MAIN_C, "Makefile": MAKEFILE})
    output = everyday.same("gcc -o app main.c && ./app", "rm app; DEBUG=1 make -s && ./app",
                           "make elsewhere")
    assert output == "hello\ndebug\nhello\nhello\n"


def test_cmake(everyday):
    needs("cmake")
    everyday.write({"main.c": MAIN_C, "CMakeLists.txt": """cmake_minimum_required(VERSION 3.16)
        project(app C)
        add_executable(app main.c)
        enable_testing()
        add_test(NAME runs COMMAND app)
        """})
    output = everyday.same("cmake -S . -B build", "cmake --build build", "ctest --test-dir build",
                           "./build/app", unstable=r"CMakeFiles/|Testing/")
    assert "100% tests passed" in output and output.endswith("hello\n")


def test_go(everyday):
    needs("go", "gofmt")
    everyday.write({
        "go.mod": "module app.test/app\n\ngo 1.19\n",
        "main.go": 'package main\n\nfunc answer() int { return 42 }\n\n'
                   'func main() { println(answer()) }\n',
        "main_test.go": 'package main\nimport "testing"\n'
                        'func TestAnswer(t *testing.T) { if answer() != 42 { t.Fail() } }\n'})
    output = everyday.same("go build ./...", "./app", "go test ./...", "go vet ./...", "gofmt -l .")
    assert output == "42\nok  \tapp.test/app\t\nmain_test.go\n"


@pytest.mark.slow
def test_java(everyday):
    needs("javac", "mvn")
    everyday.write({
        "App.java": "class App { public static void main(String[] words) throws Exception {"
                    'System.out.println(java.security.MessageDigest.getInstance("MD5")'
                    ".getDigestLength()); } }",
        "pom.xml": "<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId>"
                   "<artifactId>app</artifactId><version>1</version></project>"})
    # Java takes its home from the password database, and outside that is not the scratch one.
    output = everyday.same("javac App.java", "java App",
                           "mvn -o -B -Dmaven.repo.local=/tmp/m2 validate | grep -v Finished")
    assert output.startswith("16\n") and "BUILD SUCCESS" in output


@pytest.mark.slow
def test_rust_through_rustup_in_an_empty_folder(everyday):
    install_rustup(everyday)
    output = everyday.same(
        "cargo init -q --vcs none", "rustc --version", "cargo build -q && ./target/debug/project",
        "echo 'fn main() { println!(\"{}\", cfg!(x)); }' >src/main.rs",
        "RUSTFLAGS='--cfg x --check-cfg cfg(x)' cargo build -q && ./target/debug/project",
        skipped="^target/")
    assert output.endswith("Hello, world!\ntrue\n")


def test_cargo_new_makes_its_repository(everyday):
    install_rustup(everyday)
    output = everyday.same("cargo new -q app", "git -C app status --short")
    assert output.split()[1::2] == [".gitignore", "Cargo.toml", "src/"]
