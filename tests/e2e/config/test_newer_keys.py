"""Each key that Strands Box has added up to 0.4 loads, or is refused by name. What the keys that
load then do is tested with their subjects."""

import pytest

SOURCE = """[experimental-features]
secret-sources = true
[secret-source.op]
protocol = "box.secret-source.v1"
command = ["/usr/bin/echo", "op://{ref}"]
output = "json"
pass-env = ["OP_ACCOUNT"]
pass-secret-env = ["OP_SESSION_*"]
reads = ["~/.config/op"]
deny = ["~/.op"]
"""
ROUTE = '[egress.r]\ndestinations = ["api.test"]\n'
TOOL = '[tool.t]\ncommand = ["/usr/bin/true"]\n'
SERVER = '[mcp.%s]\ntype = "stdio"\ncommand = ["/usr/bin/cat", "%s"]\n'
TARGET = '[telemetry.t]\nkind = "otlp"\ndestination = "https://collector.test"\n'
BACKEND = '[[%s.backends]]\nurl = "https://backend.test/v1"\n'

LOADING = {
    "log_only": '[policy]\nsource = "policy.dw"\nenforcement = "log_only"',
    "ingress": '[experimental-features]\ningress = true\n'
               '[[agent.ingress]]\nlisten = "127.0.0.1:8080"\nworkload_port = 8081',
    "secret-sources": SOURCE + ROUTE + 'secret = { ref = "op://a/b#c", env = "KEY" }',
    "features off": "[experimental-features]\ntool-grammars = false\n"
                    "linux-passthrough-mounts = false\nsecret-sources = false\ningress = false",
    "deny_write": TOOL + 'filesystem = { write = ["~/project"], deny_write = ["~/project/kept"] }',
    "limits": "[limits.shell]\ntimeout = 30\nmax_input = 262144\nmax_output = 0\nmax_stdin = 1",
    "switches": "monty = false\nfile-attributes = true\n" + TOOL + "file-watching = true",
    "upgrade_http": '[gateway]\nupgrade_http = ["static.test"]',
    "secret.type": ROUTE + 'secret = { ref = "credsd://a", type = "aws" }',
    "token": ROUTE + 'secret = { ref = "credsd://a", type = "token", inject = "always" }',
    "backends": ROUTE + BACKEND % "egress.r" + 'auth = { ref = "env://KEY", header = "X-Key" }',
    "mcp backends": '[mcp.s]\ntype = "http"\ndestinations = ["mcp.test"]\n' + BACKEND % "mcp.s",
    "stdio": SERVER % ("a", "1") + SERVER % ("b", "*") + "argument_wildcards = true",
    "hooks": TOOL + 'env = { NODE_OPTIONS = "", PYTHONPATH = "", BASH_ENV = "" }',
    "own proxy": TOOL + 'network.contain_egress = false\nenv.HTTPS_PROXY = "http://proxy.test"',
    "link": TOOL + 'filesystem.read_file = ["~/link"]',
    "uninstalled": '[tool.t]\ncommand = ["not-installed"]',
    "host": '[egress.r]\ndestinations = ["host.box.internal:8000"]\nsecret.ref = "env://KEY"',
}
UNSUPPORTED = {
    "`tool-grammars`": "[experimental-features]\ntool-grammars = true",
    "`tool.t.grammar`": TOOL + "grammar.format = 1",
    "`linux-passthrough-mounts`": "[experimental-features]\nlinux-passthrough-mounts = true",
    "`tool.t.filesystem.receive_mounts`": TOOL + 'filesystem.receive_mounts = ["/mnt"]',
    "bare aws://": ROUTE + 'secret.ref = "aws://"',
    '`include` word "mcp_tool_calls"': TARGET + 'include = ["mcp_tool_calls"]',
    **{f'kind "{kind}"': f'[telemetry.t]\nkind = "{kind}"\nregion = "us-west-2"'
       for kind in ["langfuse", "langsmith", "cloudwatch_logs", "cloudwatch_traces"]},
    **{f"`telemetry.t.{key}`": TARGET + f'secret.ref = "env://KEY"\n{key} = ""'
       for key in ["accepts", "headers", "project", "region", "log_group", "log_stream",
                   "secret.prefix", "secret.placement"]},
}


def check(box, tables="", policy=""):
    (box.project / "kept").mkdir()
    (box.home / "link").symlink_to("/usr/bin/true")
    box.environment["KEY"] = "made-up-key"
    box.policy_file.write_text(policy)
    box.config_file.write_text(
        f'name = "test"\nbox_dir = "{box.box_dir}"\n'
        + ("" if "[policy]" in tables else 'policy = "policy.dw"\n')
        + f'{tables}\n[agent]\ncommand = ["/usr/bin/true"]\nworkspace = "{box.project}"\n')
    return box.verb("check", "--config", box.config_file)


@pytest.mark.parametrize("name", LOADING)
def test_a_key_loads(box, name):
    result = check(box, LOADING[name])
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", UNSUPPORTED)
def test_a_key_is_refused_by_name(box, name):
    result = check(box, UNSUPPORTED[name])
    assert result.returncode == 1 and f"does not support Strands Box's {name}" in result.stderr


@pytest.mark.parametrize("action, condition", [
    ("net:connect", 'context.input has ip4 && context.input.ip4 == "127.0.0.1"'),
    ("net:connect", 'context.input has ip6 && context.input.ip6 == "::1"'),
    ("shell:spawn", 'context.input.cwd like "~/*"'),
    ("websocket:connect", 'context.input.host == "api.test" && context.input.intercepted')])
def test_a_field_or_action_loads(box, action, condition):
    result = check(box, policy=f'permit(principal, action == Box::Action::"{action}", resource) '
                               f"when {{ {condition} }};")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name, tables, policy", [
    ("`locations`", '[locations]\na = "/"', ""),
    ("`enrichment`", "[enrichment.a]", ""),
    ("@enforcement", "", '@enforcement("log_only") permit(principal, action, resource);')])
def test_what_was_only_designed_is_refused(box, name, tables, policy):
    result = check(box, tables, policy)
    assert result.returncode == 1 and name in result.stderr
