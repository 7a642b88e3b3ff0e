"""What is refused when box.toml loads, before any state exists."""

import os

import pytest

from support.harness import shared

ROUTE = {"destinations": ["api.example.test"], "secret": {"ref": "env://TOKEN"}}
STDIO = {"type": "stdio", "command": ["cat"]}
HTTP = {"type": "http", "destinations": ["mcp.example.test"]}
FILE = {"kind": "file", "destination": "~/records.jsonl"}
OTLP = {"kind": "otlp", "destination": "https://collector.example.test"}


def agent(**keys):
    return {"agent": keys}


def tool(**keys):
    return {"tool": {"t": {"command": ["/usr/bin/true"], **keys}}}


def server(base, **keys):
    return {"mcp": {"s": {**base, **keys}}}


def route(**keys):
    return {"egress": {"r": {**ROUTE, **keys}}}


def secret(**keys):
    return route(secret={"ref": "env://TOKEN", **keys})


def to(*patterns):
    return route(destinations=patterns)


def target(base, **keys):
    return {"telemetry": {"t": {**base, **keys}}}


def limits(**keys):
    return {"limits": {"shell": keys}}


def source(ref="op://a", scheme="op", secret=(), **keys):
    table = {"protocol": "box.secret-source.v1", "command": ["/usr/bin/echo", "{ref}"], **keys}
    return {"experimental-features": {"secret-sources": True}, "secret-source": {scheme: table},
            **route(secret={"ref": ref, "env": "TOKEN", **dict(secret)})}


def backend(url="https://b.test", route_keys=(), **auth):
    return route(backends=[{"url": url, **({"auth": auth} if auth else {})}], **dict(route_keys))


def reads(*entries):
    return agent(filesystem={"read": entries})


def configure(box, change):
    box.environment["TOKEN"] = "made-up"
    box.config.update(change, agent={**box.agent, **change.get("agent", {})})
    box.write()


def refusal(box):
    result = box.verb("run", "--config", box.config_file, "--", "echo started")
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("strands-box: error: ") and result.stderr.count("\n") == 1
    assert not box.box_dir.exists()
    return result.stderr.removeprefix("strands-box: error: ")


def assert_accepted(box):
    result = box.verb("check", "--config", box.config_file)
    assert result.returncode == 0, result.stderr
    return result.stderr


NATIVE = {"native-filesystem-policy": True}
ENTRY = '`[agent]` filesystem entry "{0}" is refused: `filesystem.read` path "{0}" '
# What is refused, its nearest permitted twin, and a part of the message.
CASES = [
    ({"nmae": "x"}, {}, "unknown key `nmae` at the top level; the accepted keys are `name`, `box_"),
    ({"name": 1}, {"name": "1"}, "`name` must be a string"),
    ({"name": "a/b"}, {"name": "a.B_-9"}, 'box name "a/b" is invalid'),
    ({"name": ".."}, {"name": "..."}, 'box name ".." is invalid'),
    ({"name": ""}, {"name": "a"}, 'box name "" is invalid'),
    ({"name": "a" * 33}, {"name": "a" * 32}, "is invalid"),
    ({"box_dir": "~/state"}, {}, "must be absolute; `~` is not expanded"),
    ({"policy": "absent.dw"}, {"policy": "./policy.dw"}, "cannot read policy file"),
    ({"policy": "."}, {}, "is not a regular file"),
    (agent(cmd=[]), {}, "`command`, `workspace`, `env`, `filesystem`"),
    (agent(network={}), tool(network={}), "`network` is refused on `[agent]`"),
    (agent(command="true"), agent(command=["true"]), "`agent.command` must be an array of strings"),
    (agent(command=["true", 1]), agent(command=["true", "1"]), "must be an array of strings"),
    (agent(command=[]), {}, "invalid `[agent]` table: `command` names no program"),
    (agent(command=["./true"]), {}, "must be an absolute path or a bare name"),
    (agent(command=["~/true"]), {}, "`~` is not expanded"),
    (agent(command=["true", "a\0b"]), {}, "NUL"),
    (agent(command=["true", "${HOME}"]),
     agent(command=["true", "$HOME ${ ${OTEL"]), "holds ${HOME}"),
    (agent(command=["true", "${OTEL_EXPORTER_OTLP_PROTOCOL}${X}"]),
     agent(command=["true", "${OTEL_EXPORTER_OTLP_PROTOCOL}"]), "holds ${X}"),
    (agent(workspace="project"), {}, '`workspace` "project" must be absolute'),
    (agent(env={"1A": ""}), agent(env={"_1a": ""}), '`env` name "1A" must match'),
    (agent(env={"A=B": ""}), {}, '`env` name "A=B" must match'),
    (agent(env={"A": 1}), agent(env={"A": "1"}), "`agent.env.A` must be a string"),
    (agent(env={"HOME": "~"}), agent(env={"HOME": "/absent"}), '`env.HOME` "~" must be absolute'),
    (agent(env={"TMPDIR": "t"}), agent(env={"TMPDIR": "/tmp"}), "`env.TMPDIR`"),
    (reads("project"), reads("~/project"),
     ENTRY.format("project") + "must be absolute or start with `~/`"),
    (reads("~root/x"), {}, "must be absolute or start with `~/`"),
    (reads("~/*"), {},
     ENTRY.format("~/*") + "must be exact and contain no pattern or control character"),
    (reads("~/a\x1b[2J"), {}, "must be exact"),
    (reads("~/a\tb"), {}, '"~/a\\tb" must be exact'),
    (reads("~/a/../b"), {}, ENTRY.format("~/a/../b") + "carries `..`; name the path it means"),
    (reads("~/project", "~/./project/"), reads("~/./project/"), "appears twice"),
    (agent(filesystem={"run": []}), agent(filesystem={"exec": []}), "`metadata`, `exec`, `deny`"),
    (tool(filesystem={"exec": []}), tool(filesystem={"list": []}),
     "`filesystem.exec` is refused on `[tool.t]`"),
    (server(STDIO, filesystem={"metadata": []}), server(STDIO, filesystem={"deny": []}),
     "`filesystem.metadata` is refused on `[mcp.s]`"),
    (tool(inherit_env=["A-B"]), tool(inherit_env=["A_*", "*"]), "must be a variable's name"),
    (tool(inherit_env=["LD_*"]), server(STDIO, inherit_env=["LANG"]), "is never passed on"),
    (tool(inherit_env=["PATH"]), {}, "is never passed on"),
    (agent(inherit_env=["NODE_OPTIONS"]), agent(inherit_env=["LC_*"]), "is never passed on"),
    (tool(network={"proxy": True}), tool(network={"contain_egress": False}), "`contain_egress`"),
    (tool(network={"contain_egress": "no"}), {}, "must be true or false"),
    ({"tool": {"t": {}}}, tool(), "missing key `tool.t.command`"),
    ({"tool": {"a b": {"command": ["true"]}}}, {}, "its label must be one component"),
    ({"tool": {"a": {"command": ["true"]}, "b": {"command": ["true"]}}},
     {"tool": {"a": {"command": ["true"]}, "b": {"command": ["true", "x"]}}}, "the same `command`"),
    (agent(**NATIVE), {**agent(**NATIVE), "experimental-features": NATIVE},
     "needs the same in `[experimental-features]`"),
    ({"experimental-features": {"other": True}}, {}, "are `native-filesystem-policy`"),
    ({"shell": {"programs": ["bin/x"]}}, {"shell": {"programs": ["make"]}}, "or a bare name"),
    ({"mcp": {"a/b": STDIO}}, server(STDIO), 'invalid MCP server "a/b":'),
    (server(STDIO, type="sse"), server(HTTP), '`type` must be "stdio" or "http"'),
    (server(STDIO, command=["/usr/bin/.."]), server(STDIO, command=["/usr/bin/cat"]),
     "must end in a file's name"),
    ({"mcp": {"a": {**STDIO, "command": ["cat", "*", "a"], "argument_wildcards": True},
              "b": {**STDIO, "command": ["cat", "b", "*"], "argument_wildcards": True}}},
     {"mcp": {"a": {**STDIO, "command": ["cat", "*", "a"], "argument_wildcards": True},
              "b": {**STDIO, "command": ["cat", "b", "a"]}}}, "do not tell the two apart"),
    (tool(argument_wildcards=True), {}, "unknown key `argument_wildcards`"),
    (tool(env={"HTTPS_PROXY": "x"}),
     tool(env={"HTTPS_PROXY": "x"}, network={"contain_egress": False}), "set by the box itself"),
    (tool(env={"USER": "x"}, network={"contain_egress": False}), {}, "set by the box itself"),
    (tool(env={"LD_X": ""}), tool(env={"NODE_OPTIONS": "", "PYTHONPATH": "", "BASH_ENV": ""}),
     "the loader of Box's own programs"),
    (tool(env={"DYLD_X": ""}), {}, "the loader of Box's own programs"),
    (limits(timeout=0), limits(timeout=False), "`timeout` must be a whole number of at least 1"),
    (limits(timeout=True), limits(timeout=2 ** 62), "of at least 1, or false"),
    (limits(timeout=1.5), limits(timeout=1), "`limits.shell.timeout` must be a whole number"),
    (limits(max_input=-1), limits(max_input=0, max_output=0), "of at least 0"),
    (limits(max_stdin=0), limits(max_stdin=1), "`max_stdin` must be a whole number of at least 1"),
    (server(STDIO, command=["python3"]), server(STDIO, command=["cat", "python3"]),
     "one of Box's own aliases"),
    (server(STDIO, command=[]), server(STDIO), "`command` names no program"),
    (server(STDIO, destinations=["a.test"]), server(STDIO, env={}), "unknown key `destinations`"),
    (server({"command": ["cat"]}), server(STDIO), '`type` must be "stdio" or "http"'),
    (server({"type": "http"}), server(HTTP), "missing key `mcp.s.destinations`"),
    (server(HTTP, destinations=[]), server(HTTP), "`destinations` is empty"),
    (server(HTTP, destinations=["*"]), server(HTTP, destinations=["*.test"]), "matches every host"),
    (server(HTTP, secret={"ref": "TOKEN"}), server(HTTP, secret={"ref": "env://TOKEN"}),
     "a literal secret is refused"),
    ({"mcp": {"a": HTTP, "b": {**HTTP, "destinations": ["mcp.example.test:1"]}}},
     {"mcp": {"a": HTTP, "b": {**HTTP, "destinations": ["b.example.test:1"]}}},
     "shares a host with `[mcp.a]`"),
    ({"mcp": {"a": STDIO, "b": STDIO}}, {"mcp": {"a": STDIO, "b": {**STDIO, "command": ["tee"]}}},
     "their arguments do not tell the two apart"),
    (server(HTTP, command=["cat"]), server(HTTP, secret=ROUTE["secret"]), "unknown key `command`"),
    ({**server(HTTP), **to("mcp.example.test:8443")}, {**server(HTTP), **route()},
     "an MCP server's host cannot appear in another table"),
    ({**server(HTTP), **to("*.example.test:1")}, {**server(HTTP), **to("*.mcp.example.test")},
     "an MCP server's host"),
    ({"egress": {"r": {"destinations": ["a.test"]}}}, route(),
     'invalid credential entry for host "a.test": `[egress.r]`: it has no `secret`'),
    (route(protocol="mcp"), route(protocol="http"), 'use `[mcp.<name>]` with type = "http"'),
    (to(), {}, "`destinations` is empty"),
    (to("*"), to("*.test"), "matches every host"),
    (to("*:443"), {}, "matches every host"),
    (to("a.test:0"), to("a.test:1"), "needs a port from 1 to 65535"),
    (to("a" * 254), to("a" * 253), "has a host longer than 253 bytes"),
    (to("192.0.2.1", "[::ffff:192.0.2.1]"), to("192.0.2.1", "[::ffff:192.0.2.2]"), "overlaps"),
    (to("https://a.test"), to("a.test/https://b"), "has a scheme"),
    (to("a.test", "a.test:443/v1"), to("a.test", "a.test:444/v1"), 'overlaps "a.test"'),
    ({"egress": {"a": ROUTE, "b": ROUTE}}, {}, "overlaps"),
    (secret(ref="env://"), {}, "must name a variable"),
    (secret(ref="env://PATH"), {}, "cannot name PATH"),
    (secret(ref="env://LD_PRELOAD"), {}, "cannot name LD_PRELOAD"),
    (secret(ref="credsd://"), {}, "as in credsd://prod-inference"),
    (secret(ref="aws://"), {}, "must name a profile"),
    (secret(ref="aws://default", inject="always"), secret(inject="always"), "no `secret.inject`"),
    (secret(ref="credsd://a", header="X"), secret(header="X"), "takes no `secret.header`"),
    ({**source(), "experimental-features": {"secret-sources": False}}, source(), "is false"),
    (source(scheme="file"), source("a+b://c", "a+b"), "that scheme is reserved"),
    (source(scheme="Op"), {}, "its scheme must match"),
    (source(protocol="v2"), source(output="json"), 'it takes "box.secret-source.v1"'),
    (source(command=["echo", "{ref}"]), {}, "must be an absolute path and its arguments"),
    (source(command=["/usr/bin/echo"]), {}, "of which one holds {ref}"),
    (source(**{"pass-env": ["*"]}), source(**{"pass-env": ["A_*"]}), "may end in `*`"),
    (source("env://TOKEN", **{"pass-secret-env": ["TOK*"]}), source("env://TOKEN"),
     "TOKEN is passed to `[secret-source.op]`"),
    (source(reads=["~/*"]), source(reads=["~/absent"], deny=["/absent"]), "no pattern"),
    (source("vault://a"), source("op://a#b"), "the scheme of a `[secret-source.*]` table"),
    (source("op://--help"), {}, "does not start with `-`"),
    (source("op://a#"), {}, "a field after any `#`"),
    ({**source(), **route(secret={"ref": "op://a"})},
     {**source(), **route(secret={"ref": "op://a", "inject": "always"})}, "needs `secret.env`"),
    (source(secret={"env": "PATH"}), {}, "`secret.env` cannot name PATH"),
    (secret(env="OTHER"), secret(env="TOKEN"), "must be the variable that env:// names"),
    ({**source(), **server(HTTP, secret={"ref": "env://TOKEN"})}, {}, "gives it another secret"),
    (source(secret={"refresh": "0s"}), source(secret={"refresh": "15m"}), "must be a time such as"),
    (source(secret={"refresh": "15"}), {}, "must be a time such as"),
    (secret(refresh="1h"), {}, "env:// takes no `secret.refresh`"),
    (secret(type="token"), {}, "only credsd:// takes `secret.type`"),
    (route(backends=[{"url": "https://a.test"}] * 2), route(backends=[]), "at most one table"),
    (backend("b.test"), backend("http://b.test:1/x"), "must start with https:// or http://"),
    (backend("https://b.test/?a"), {}, "a backend's `url`"),
    (backend("http://b.test", ref="env://TOKEN"), backend(ref="env://TOKEN"), "takes no `auth`"),
    (backend(ref="credsd://a"), {}, "cannot come from credsd://"),
    (backend(ref="aws://a"), {}, "`auth.aws` goes with an aws://"),
    (backend(ref="env://TOKEN", inject="always"), {}, "unknown key `inject`"),
    (backend(route_keys={"destinations": ["*.a.test"]}),
     backend(route_keys={"destinations": ["a.test:1"]}), "must be one exact host"),
    (backend(route_keys={"secret": {"ref": "aws://a"}}), {}, "must be env:// with no `inject`"),
    *(({"gateway": {"upgrade_http": [host]}}, {"gateway": {"upgrade_http": ["a.test"]}},
       f'entry "{host}" must be a') for host in ["a.test:80", "*.test", "192.0.2.1"]),
    (secret(header="X Y"), {}, "is not an HTTP header name"),
    (secret(prefix="a\r\nb"), secret(prefix="{a} "), "control character"),
    (secret(placement="body"), secret(placement="header"), '"header", "basic_auth", "query_param"'),
    (secret(placement="basic_auth", prefix=""), secret(placement="basic_auth"), "takes no"),
    (secret(placement="query_param"), secret(placement="query_param", param="key"), "needs a"),
    (secret(placement="query_param", param="a&b"), {}, "`secret.param` of letters"),
    (secret(param="key"), {}, '`secret.param` needs placement "query_param"'),
    (secret(inject="never"), secret(inject="phantom"), '"phantom", "always"'),
    (secret(phantom_prefix=""), secret(phantom_prefix="sk-a_.~"), "1 to 64 characters"),
    (secret(phantom_prefix="a" * 65), secret(phantom_prefix="a" * 64), "1 to 64 characters"),
    (target(FILE, kind="syslog"), target(FILE), "invalid `[telemetry.t]` target:"),
    (target(FILE, destination="out"), {}, "must be absolute or begin with `~/`"),
    (target(FILE, destination="/a/../b"), {}, "carries a `..` component"),
    (target(FILE, include=[]), target(FILE, include=["logs", "metrics"]),
     "the target names no signal, so nothing would reach it"),
    (target(FILE, include=["deny", "deny"]), {}, "the target names deny twice"),
    (target(FILE, include=["all"]), target(FILE, include=["permit", "trace"]), 'cannot be "all"'),
    (target(FILE, secret=ROUTE["secret"]), target(OTLP, secret={"ref": "secret://TOKEN"}),
     "a file target attaches no secret"),
    (target(OTLP, destination="collector.test", secret=ROUTE["secret"]),
     target(OTLP, destination="127.0.0.2:4318", secret=ROUTE["secret"]),
     "is neither https nor loopback"),
    (target(OTLP, destination="http://127.0.0.1.test", secret=ROUTE["secret"]),
     target(OTLP, destination="http://[::1]:4318/", secret=ROUTE["secret"]), "is neither https"),
    (target(OTLP, destination="grpc://a.test"), target(OTLP), "an http or https URL"),
    ({"tool": {f"t{n}": {"command": ["true", str(n)]} for n in range(257)}}, {}, "more than 256"),
]


@pytest.mark.parametrize("bad, good, message", CASES, ids=[case[2][-40:] for case in CASES])
def test_refuses_beside_its_permitted_twin(box, bad, good, message):
    configure(box, bad)
    assert message in refusal(box)
    box.config = {"name": "test", "box_dir": box.box_dir, "policy": "policy.dw"}
    configure(box, good)
    assert_accepted(box)


def test_refuses_each_name_that_box_owns(box):
    names = """OTEL_EXPORTER_OTLP_HEADERS HTTP_PROXY
        HTTPS_PROXY http_proxy https_proxy NO_PROXY no_proxy NODE_USE_ENV_PROXY SSL_CERT_FILE
        NODE_EXTRA_CA_CERTS CODEX_CA_CERTIFICATE AWS_CA_BUNDLE REQUESTS_CA_BUNDLE GIT_SSL_CAINFO
        PWD USER"""
    for name in names.split():
        configure(box, tool(env={name: "x"}))
        assert (f'`env` name "{name}" is set by the box itself, so a table cannot claim it'
                in refusal(box))
    configure(box, tool(env=dict.fromkeys(["ENVY", "LDFLAGS", "USERS", "OTEL_LOGS_EXPORTER"], "")))
    assert_accepted(box)


@pytest.mark.parametrize("change", [
    route(secret={"ref": "sk-pasted"}), route(secret="sk-pasted"),
    target(OTLP, secret={"ref": "sk-pasted"}),
    target(OTLP, destination="https://me:sk-pasted@a.test")])
def test_a_pasted_secret_is_refused_and_not_repeated(box, change):
    configure(box, change)
    assert "pasted" not in refusal(box)


@pytest.mark.parametrize("tail, message", [
    ('[agent]\ncommand = ["true"]\n\nwat = 1\n', "line 6: unknown key `wat` in `[agent]`"),
    ('[agent]\ncommand = ["true"]\nfilesystem.read = [\n"/a",\n"b"]\n', "box.toml:7)"),
    ('name = "again"\n', "box.toml: line 3: "),
    ("policy = “a”\n", "line 3: U+201C is allowed only in quotes"),
    ("a." * 500_000 + "a = 1\n", "line 3: a key has more than 16 parts"),
    ("a = " + "[" * 1000, "line 3: "),
    ("".join(f"a{n}.b = 1\n" for n in range(40_000)), "more than 32768 tables"),
    ("#" * (4 << 20), "larger than 4 MiB"),
    ("", "no workload to run"),
], ids=range(9))
def test_names_the_line_or_the_limit(box, tail, message):
    box.config_file.write_text(f'name = "a"\nbox_dir = "{box.box_dir}"\n{tail}')
    assert message in refusal(box)


def test_refuses_what_it_cannot_read(box):
    assert refusal(box).startswith(f"cannot read config file {box.config_file}: No such file")
    os.mkfifo(box.config_file)
    assert "not a regular file" in refusal(box)
    box.config_file.unlink()
    box.config_file.write_text('name = "a"', encoding="utf-16")
    assert "save it as UTF-8" in refusal(box)
    box.write()
    del box.environment["HOME"]
    assert refusal(box) == "HOME is not set\n"


def test_every_spelling_of_a_file_means_the_same(box):
    folder = box.home / "mes données"
    folder.mkdir()
    (folder / "é.txt").write_text("content")
    head = f"name = 'a'\nbox_dir = \"{box.box_dir}\" # it's “here”\n"
    command = 'command = ["/usr/bin/cat", """é.txt"""]'
    workspace, read = f"workspace = '{folder}'", 'read = ["~/mes donn\\u00e9es",]'
    tables = f"{head}[agent]\n{command}\n{workspace}\n[agent.filesystem]\n\t{read}"
    for text in (tables, "\ufeff" + tables.replace("\n", "\r\n"),
                 f"{head}agent.{command}\nagent.{workspace}\nagent . filesystem.{read}\n",
                 f"{head}agent = {{ {command}, {workspace}, filesystem = {{ {read} }} }}\n"):
        box.config_file.write_bytes(text.encode())
        result = box.verb("run", "--config", "config/box.toml")
        assert (result.returncode, result.stdout) == (0, "content"), result.stderr


@pytest.mark.parametrize("name", ["claude-code", "codex-cli", "strands-cli", "strands-sdk-agent"])
def test_the_published_examples_are_accepted(box, name):
    tomllib = pytest.importorskip("tomllib")
    example = shared(f"conformance/box-examples/{name}")
    text = (example / "box.toml").read_text().replace("<HOME>", str(box.home))
    text = text.replace("/opt/homebrew", str(box.root / "homebrew"))
    box.config_file.write_text(text)
    box.policy_file.write_text((example / "policy.dw").read_text())
    config = tomllib.loads(text)
    files, folders = [config["agent"]["command"][0]], [config["agent"]["workspace"]]
    for list_name, entries in config["agent"]["filesystem"].items():
        (files if list_name.endswith("_file") else folders).extend(entries)
    files, folders = ([path.replace("~", str(box.home)) for path in paths]
                      for paths in (files, folders))
    for path in folders + [os.path.dirname(path) for path in files + [config["box_dir"]]]:
        os.makedirs(path, exist_ok=True)
    for path in files:
        os.close(os.open(path, os.O_CREAT, 0o755))
    box.environment["AWS_BEARER_TOKEN_BEDROCK"] = "made-up"
    assert f"  list        {box.home}/box-tutorial/my-project\n" in assert_accepted(box)
