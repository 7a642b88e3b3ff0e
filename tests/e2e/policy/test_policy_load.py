"""`box policy check`: what loads, what is refused, and what the author is told."""

import re

import pytest

from support.policy_driver import Driver, Refused

READ = 'Box::Action::"fs:read"'
EXEC = 'Box::Action::"shell:exec"'
HTTP = 'Box::Action::"http:request"'
R = f"{HTTP}::response"
PARSE = "failed to parse policy source: dogwood parse: "
INVALID = "policy fails schema validation: "


def when(condition, action=READ):
    return f"permit(principal, action == {action}, resource) when {{ {condition} }};\n"


def block(formula):
    return f"forbid(principal, action == {HTTP}, resource) when temporal {{ {formula} }};\n"


def check(box, policy, *options):
    box.policy_file.write_bytes(policy if isinstance(policy, bytes) else policy.encode())
    return box.verb("policy", "check", *options, box.policy_file)


CAP = f'@id("cap") permit(action == {READ}) when temporal {{ formerly within 1h {R}{{}} }};'
BYTES = f"formerly within 1m {R}{{input.body_bytes: n}}"

# A refused policy, its message with … for any text, and a twin that loads.
REFUSALS = [
    ("permit()", PARSE + "unexpected end of input; expected `;` to end the policy", "permit();"),
    ("permit() wen { true };", "condition keyword must be `when` or `unless`, found `wen`",
     "permit() when guardrails { true };"),
    ("permit(principal, principal);", "duplicate `principal` in scope",
     "permit(resource, principal,);"),
    (f"permit(action != {READ});", "scope only allows `==` or `in`, found `!=`",
     f"permit(action in {READ});"),
    (f"permit(action = {READ});", "did you mean `==`?", f"permit(action == {READ});"),
    (when("4 % 2 == 0"), "`%` is not a supported operator", when("4 * 2 == 0")),
    (when("contxt has a"), "`contxt` is not a valid variable…did you mean `context`?",
     when("context has a")),
    (when("[1].contain(1)"), "unknown method `contain`…did you mean `contains`?",
     when("[1].contains(1)")),
    (when("9223372036854775808 > 0"), "integer literal `9223372036854775808` is out of range",
     when("-9223372036854775808 > 0")),
    (when('context.input.path == “a”'), "straight double quotes",
     when('context.input.path == "“a”"')),
    (when('context.input.path == "a'), "this string has no closing quote", when('"}" == "//"')),
    ('@id("a") @id("b") permit();', "duplicate annotation: @id", '@id("a") @other permit();'),
    (when('Ns::Check(1).safe'), "failed to parse policy source: dogwood: information providers "
     "are not enabled in this build", when("true")),
    ("permit(principal == ?principal);", INVALID + "dogwood lower: policy is not static",
     'permit(principal == Box::Agent::"self");'),
    ('@id("b") permit(); @id("a") permit(); @id("a") forbid(); @id("b") forbid();',
     'policy gives one @id to more than one rule: @id("a") is on rules 2, 3; @id("b") is on rules '
     "1, 4; a denial and a telemetry record name a rule by its @id, so give each rule its own @id",
     '@id(" ") permit(); @id(" ") forbid();'),
    ('forbid(action == Box::Action::"fs:other");',
     "policy names only a reserved action: the forbid rule with no @id (rule 1) names only the "
     'reserved action "fs:other"; no operation raises it, so the rule cannot match; name fs:read, '
     "fs:write, fs:delete, or fs:move, alone or beside fs:other",
     f'forbid(action in [Box::Action::"fs:other", {READ}]);'),
    (CAP + when("true"), 'policy writes a cap as a permit: rule @id("cap") (rule 1) carries a '
     "temporal clause beside the permit rule with no @id (rule 2), which permits the same action "
     "with no condition; a permit cannot narrow another permit, so write the cap as a forbid",
     CAP + when("true", EXEC)),
    ('permit(action == Box::Action::"fs:raed");',
     "policy references unknown action: for policy `policy_0`, unrecognized action "
     '`Box::Action::"fs:raed"`; for policy `policy_0`, unable to find an applicable action given '
     f"the policy scope constraints…did you mean `{READ}`?", f"permit(action == {READ});"),
    (when('context.input.pth == "a"'), INVALID + "for policy `policy_0`, attribute `input.pth` in "
     f"context for {READ} not found…did you mean `path`?", when('context.input.path == "a"')),
    (when('context.input.arg1 == "a"', EXEC), "unable to guarantee safety of access to optional "
     f"attribute `input.arg1` in context for {EXEC}",
     when('context.input has arg1 && context.input.arg1 == "a"', EXEC)),
    (when('context.input.operation == Box::FsReadOperation::"read_contents"'),
     'for policy `policy_0`: entity `Box::FsReadOperation::"read_contents"` is of an enumerated '
     'entity type, but `"read_contents"` is not declared as a valid eid…did you mean '
     '`read_content`?',
     when('context.input.operation == Box::FsWriteOperation::"symlink"')),
    (when('context.input.path == ip("10.0.0.1")'), "the types String and ipaddr are not compatible",
     when("context has output && context.output has result")),
    (when('context.input.path like "~/a/*/"'), "policy compares an inert literal: the permit rule "
     'with no @id compares context.input.path with the pattern "~/a/*/", and a directory is '
     'spelled without a trailing slash; write "~/a/*"', when('context.input.path == "/"')),
    (when('["/a", "/b/"].contains(context.input.path)'), 'with "/b/", and a directory…write "/b"',
     when('context.input.path == "/b/"', HTTP)),

    (block(BYTES), PARSE + "variable `n` is free in this temporal condition",
     block(f"exists (n: Long). {BYTES}")),
    (block(f"exists (n: Long). !{BYTES}"), "existential variable `n` is not range-restricted",
     block(f"!exists (n: Long). {BYTES}")),
    (block(f"exists (n: Long). n > 9 && {BYTES}"), "variable `n` is used in a filter",
     block(f"exists (n: Long). {BYTES} && n > 9")),
    (block(f"exists (n: Long). exists (c: Long). c == count_within(1m, {BYTES}) && {BYTES}"),
     "the equality binding `c` reads `n` inside its aggregate operand",
     block(f"exists (n: Long). exists (c: Long). {BYTES} && c == count_within(1m, {BYTES})")),
    (block(f"exists (n: Long). ({BYTES}) since within 1m {R}{{}} && {BYTES}"),
     "variable `n` is used in the left operand of a `since` but is restricted neither by",
     block(f"exists (n: Long). ({BYTES}) since within 1m {R}{{input.port: n}}")),
    (block(f"(sum m for (n: Long). where {BYTES}) > 1"),
     "aggregation sums `m`, which is not one of its `for` binders (n);",
     block(f"1 < sum n for (n: Long). where {BYTES}")),
    (block(f"count_within(1m, {BYTES}) > 1"), "variable `n` is used in the aggregation body but is "
     "bound by neither", block(f"exists (n: Long). {BYTES} && count_within(1m, {BYTES}) > 1")),
    (block(f"(count for (n: Long), (t: Timepoint). where {BYTES}) > 1"),
     "`for`-variable `t` does not occur in the aggregation body",
     block(f"(count for (n: Long), (t: Timepoint). where {BYTES} && tp(t)) > 1")),
    (block(f"(count for (n: Long). where !{BYTES}) > 1"),
     "aggregation `for`-variable `n` is not range-restricted",
     block(f"(count for (n: Long). where {BYTES}) > 1")),
    (block(f"{R}{{input.port: count_within(1m, {R}{{}})}}"),
     "an aggregate (`sum`/`count`) may appear only as the immediate operand of a comparison",
     block(f"bind(n, count_within(1m, {R}{{}}), {R}{{input.port: n}})")),
    (block(f"exists (action: Long). {R}{{input.port: action}}"),
     "`action` is a reserved word and cannot be used as a binder name",
     block(f"exists (count: Long). {R}{{input.port: count}}")),
    (block(f"formerly within 1h30m {R}{{}}"), "expected time unit",
     block(f"formerly within 90m {R}{{}}")),
    (block(f"formerly within 1h !{R}{{}}"), "unexpected token `!`",
     block(f"formerly within 1h (!{R}{{}})")),
    (block(f"{R}{{}} || {R}{{}}"), "unexpected token `||`…temporal { A } || temporal { B }",
     when(f"temporal {{ {R}{{}} }} || temporal {{ {R}{{}} }}")),
    (block(f"exists (n: Long). {BYTES} && n + 1 > 2"), "unexpected token `+`",
     block(f"exists (n: Long). {BYTES} && n > -2")),

    (block(f"{HTTP}::request{{output.status: 200}}"), f"predicate `{HTTP}::request` mentions field "
     "`output.status`, which is not declared on that event (declared fields: callerPrincipal, "
     "callerResource, input.body_bytes, input.host, input.intercepted, input.method, input.path, "
     "input.port, requestId)", block(f"{R}{{output.status: 200}}{{callerResource: _}}")),
    (block(f"{R}{{host: _}}"), "mentions field `host`…did you mean `input.host`?",
     block(f"{R}{{input.host: *}}")),
    (block(f"formerly within 25h {R}{{}}"), "temporal window `25h` exceeds the maximum allowed "
     "window `24h`", block(f"formerly within 1d {R}{{}}")),
    (block(f'{READ}::response{{output.result: Box::FsResponseResult::"done"}}'),
     "is an enum entity type…not one of its permitted",
     block(f'{READ}::response{{output.result: Box::FsResponseResult::"completed"}}')),
    (block(f"exists (o: Operation). {READ}::request{{input.operation: o}}"),
     "unknown entity type `Operation`",
     block(f"exists (o: Box::FsReadOperation). {READ}::request{{input.operation: o}}")),
    (block(f"{R}{{input.host: context.input.program}}"), "has no input field `program`",
     block(f"{R}{{input.host: context.input.path}}")),
    (block(f'{R}{{input.port: "443"}}'),
     "argument `input.port` of `http:request` expects `Long` but "
     "got `String`", block(f"{R}{{input.port: 443}}")),
    (block(f'exists (n: Long). {BYTES} && n > decimal("1.0")'),
     "comparison requires numeric operands on both sides, got `Long` and `decimal`",
     block(f"exists (n: Long). {BYTES} && n > 1")),
    (block(f'exists (n: Long). {BYTES} && n != "1"'),
     "equality requires both sides to have the same type, got `Long` and `String`",
     block(f"exists (n: Long). {BYTES} && n != 1")),
    (block("exists (t: Long). tp(t)"), "a `tp` variable must be declared `Timepoint`",
     block("exists (t: Timepoint). tp(t)")),
    (block(f"{R}{{input.port: [80]}}"),
     "temporal predicate arguments cannot contain array constants",
     block(f"{R}{{input.port: 80}}")),
    (block(f"exists (n: Long). {BYTES} && n > _"), "a wildcard (`*` / `_`) cannot be a comparison "
     "operand", block(f"exists (n: Long). {BYTES} && n > context.input.port")),
    (block(f"{R}{{}} && context.input.port == 443"), "this `when`/`unless` conjunct does not vary "
     "with the current timepoint; it monitors nothing",
     block(f"formerly within 1m ({R}{{}} && context.input.port == 443)")),

    ("def cedar count() { 1 };", "macro name `count` is reserved",
     "def cedar count_within() { 1 };"),
    ("def cedar a() { 1 }; def cedar a() { 1 };", "duplicate macro definition `a`",
     when("a() == b()") + "def cedar a() { 1 }; def cedar b() { 1 };"),
    ("def cedar a(?x) { ?x };" + when("a()"), "macro `a` expects 1 argument(s), got 0",
     "def cedar a(?x) { ?x };" + when("a(a(true))")),
    (when("count_within(1, 2) > 1"),
     "macro `count_within` is a temporal macro and cannot be called "
     "in a cedar expression position", block(f"count_within(1s, {R}{{}}) > 1")),
    ("def cedar a() { true };" + block("a()"),
     "macro `a` is a cedar macro and cannot be called in a "
     "temporal condition position", f"def temporal a() {{ {R}{{}} }};" + block("a()")),
    (when("a()"), "unknown function or macro `a` (not a Cedar built-in and not a declared macro)",
     when('ip("::1").isIpv6()')),
    (block(f"count_withn(1s, {R}{{}}) > 1"),
     "unknown macro `count_withn` (no declared `def temporal`)"
     "…did you mean `count_within`?", block(f"count_within(1s, {R}{{}}) > 1")),
    ("def cedar a(?x) { ?y };", "in `def cedar` body: `?y` does not name a declared parameter",
     "def cedar a(?x) { ?x };"),
    ("def temporal a(?f) { count_within(1s, ?f) > 1 };",
     "in `def temporal` body: macro-in-macro is not supported", "def temporal a(?f) { ?f };"),
    (block(f"sum_within(1, 1m, {BYTES}) > 1"), "is used in a binder position, so the call-site "
     "argument must be a single identifier", block(f"sum_within(n, 1m, {BYTES}) > 1")),
    (f"def cedar a() {{ temporal {{ {R}{{}} }} }};", "lift the block to the call site instead",
     "def cedar a(?x) { ?x };" + when(f"a(temporal {{ {R}{{}} }})")),
    ("def temporal a(?p) { ?p{input.port: 1} };" + block(f"a(!{R}{{}})"),
     "only to a single predicate",
     "def temporal a(?p) { ?p{input.port: 1} };" + block(f"a({R}{{}})")),
    (when("?x"), "stray macro parameter reference `?x` outside a macro body", when("true")),
    (block("exists ($t: Timepoint). tp($t)"), "stray macro binder reference `$t`",
     "def temporal a() { exists ($t: Timepoint). tp($t) };" + block("a() && a()")),

    (when("(" * 201 + "true" + ")" * 201), "nesting is deeper than the limit of 200",
     when("(" * 200 + "true" + ")" * 200)),
    (when("[" * 100000), "nesting is deeper than the limit of 200",
     when(" || ".join(["1 > 2"] * 20000))),
    (block("!" * 100000 + f"{R}{{}}"), "nesting is deeper than the limit of 200",
     block("!" * 200 + f"{R}{{}}")),
    (when("1" + " + 1" * 100000 + " > 0"), "longer than the limit of 1000",
     when("1" + " + 1" * 900 + " > 0")),
    ("def cedar a(?x) { ?x && ?x };" + when("a(" * 60 + "true" + ")" * 60),
     "macros expand to more than the limit of 500000 nodes",
     "def cedar a(?x) { ?x && ?x };" + when("a(" * 10 + "true" + ")" * 10)),
]


def test_each_refusal_and_its_twin(scratch):
    with Driver(scratch / "log") as driver:
        for refused, message, twin in REFUSALS:
            with pytest.raises(Refused) as refusal:
                driver.ask("load", policy=refused)
            pattern = ".*".join(map(re.escape, message.split("…")))
            assert re.search(pattern, str(refusal.value), re.DOTALL), refused[:200]
            driver.ask("load", policy=twin)


@pytest.mark.parametrize("start, newline", [("", "\n"), ("\ufeff", "\r\n")])
def test_a_refusal_shows_its_place(box, start, newline):
    lines = ["// é", f"permit(principal, action == {READ}, resource)",
             '\twhen { "é" == context.input.pathh };', ""]
    result = check(box, start + newline.join(lines))
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.splitlines() == [
        f"strands-box: error: policy file {box.policy_file} will not load: {INVALID}for policy "
        f"`policy_0`, attribute `input.pathh` in context for {READ} not found",
        f"  --> {box.policy_file}:3:30",
        '     3 |  when { "é" == context.input.pathh };',
        "       |                              ^ did you mean `path`?"]
    assert check(box, start + newline.join(lines).replace("pathh", "path")).returncode == 0


def test_a_message_cannot_steer_the_terminal(box):
    stderr = check(box, when('context["\x1b[2J\\nforged"]')).stderr
    assert "\x1b" not in stderr and "\nforged" not in stderr and r"\u{1b}[2J\nforged" in stderr


@pytest.mark.parametrize("content, cause", [
    ("permit();".encode("utf-16"), "the file is UTF-16; save it as UTF-8"),
    ("// caf\xe9\npermit();".encode("latin-1"), "the file is not valid UTF-8"),
    (b"permit();\0forbid();", "unexpected token"),
    (b" " * (4 * 2**20 + 1), "larger than the limit of 4 MiB"),
], ids=["utf-16", "latin-1", "nul", "size"])
def test_a_file_that_is_not_a_policy_is_refused(box, content, cause):
    result = check(box, content)
    assert result.returncode == 1 and cause in result.stderr


def test_the_largest_policy_loads(box):
    rule = when('context.input.path like "~/some/long/project/folder/that/pads/the/rule/*"')
    assert check(box, (rule * (4 * 2**20 // len(rule))).ljust(4 * 2**20)).returncode == 0


def test_a_path_under_either_spelling_of_the_home_is_refused(box):
    link = box.root / "link"
    link.symlink_to(box.home)
    box.environment["HOME"] = str(link)
    for home in link, box.home:
        result = check(box, when(f'"{home}/a" != context.input.path'))
        assert result.returncode == 1
        assert (f'with "{home}/a", and a path under the operator home is spelled ~/…; write "~/a"'
                in result.stderr)
        assert check(box, when(f'context.input.path == "{home}s/a"')).returncode == 0


def test_warnings_come_in_order_and_the_policy_loads(box):
    result = check(box, CAP + when(f'context.input.path like "*{box.home}/x"')
                   + when('context.input.program == "/bin/rm"', EXEC))
    assert result.returncode == 0
    assert result.stderr.splitlines() == ["strands-box: warning: " + text for text in [
        'the permit rule with no @id compares context.input.path with the pattern '
        f'"*{box.home}/x", '
        "which names the operator home after a wildcard; a path under the operator home is spelled "
        "~/…, so the pattern may match nothing",
        'the permit rule with no @id compares context.input.program with "/bin/rm", which matches '
        "only a first word spelled that way; compare context.input.program_path to match the "
        "resolved binary",
        'rule @id("cap") (rule 1) carries a temporal clause beside the permit rule with no @id '
        "(rule 2), which also permits that action; the budget is inert for every request the other "
        "rule admits, so write a cap as a forbid"]]


def test_a_rule_on_a_tool_needs_its_server(box):
    policy = when("context.input.limit > 1", 'issue_tracker::Action::"search"')
    assert "no declared MCP server has this namespace" in check(box, policy).stderr
    assert check(box, policy, "--mcp-server", "issue-tracker").returncode == 0


def test_usage(box):
    assert box.verb("policy", "check").returncode == 2
    assert box.verb("policy", "replay", "--nothing", "a", "b").returncode == 2
    result = box.verb("policy", "check", "absent.dw")
    assert result.returncode == 1 and "cannot read policy file absent.dw" in result.stderr
