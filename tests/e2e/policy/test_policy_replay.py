"""`box policy replay`, and through it the meaning of temporal blocks."""

import re

import pytest

F = 'Box::Action::"fs:read"::response'
Q = 'Box::Action::"http:request"::request'
R = 'Box::Action::"http:request"::response'


def upload(size):
    return f'input: {{ host: "h", port: 443, body_bytes: {size} }}'


TRACE = f"""\
@0 Box::Action::"fs:read"::request(input: {{ path: "~/a" }})
@1 {F}(input: {{ path: "~/a" }})
@5 {Q}({upload(40)})
@6 {R}({upload(40)}, output: {{ status: 200 }})
@20 {Q}({upload(40)})
@21 {R}({upload(40)})
@61 {Q}({upload(10)})
"""
BLOCKS = {
    "formerly within 60s F{}": True,
    "formerly within 59s F{}": False,
    "formerly within 1s Q{}": True,
    "previous within 40s R{}": True,
    "previous within 39s R{}": False,
    "previous within 1h Q{}": False,
    "formerly within 1m R{input.body_bytes: context.input.body_bytes}": False,
    "formerly within 55s (R{} && formerly within 5s F{})": True,
    "!R{output.status: 500} since within 1m F{}": True,
    "!R{} since within 1m F{}": False,
    "!R{} since within 1m Q{}": True,
    "Q{} since within 1m R{}": True,
    "Q{} since within 1m F{}": False,
    "count_within(1m, Q{}) == 3": True,
    "count_within(1m, R{}) == 2": True,
    "count_within(1m, R{output.status: _}) == 1": True,
    "count_distinct_within(h, 1m, Q{input.host: h}) == 1": True,
    "sum_within(n, 1m, R{input.body_bytes: n}) == 80": True,
    "(sum n for (n: Long). where formerly within 1m R{input.body_bytes: n}) == 40": True,
    "(count for (t: Timepoint). where R{} && tp(t)) == 0": True,
    "(count for (t: Timepoint). where formerly within 1m R{} && tp(t)) == 1": True,
    "exists (n: Long). formerly within 1m R{input.body_bytes: n} "
    "&& n > context.input.body_bytes": True,
    "bind(n, count_within(1m, Q{}), n > 3)": False,
}


def replay(box, policy, trace, *options):
    box.policy_file.write_text(policy)
    (box.root / "trace.log").write_bytes(trace.encode())
    return box.verb("policy", "replay", *options, box.policy_file, "trace.log")


def test_each_operator_on_one_history(box):
    events = {"F": F, "Q": Q, "R": R}
    formulas = [re.sub(r"\b[FQR](?=\{)", lambda name: events[name[0]], text) for text in BLOCKS]
    policy = "".join(f'@id("{text}") forbid(action == Box::Action::"http:request") '
                     f"when temporal {{ {formula} }};\n" for text, formula in zip(BLOCKS, formulas))
    holding = ", ".join(text for text, holds in BLOCKS.items() if holds)
    result = replay(box, policy, TRACE, "--explain")
    assert result.stdout.splitlines()[-1] == f"@61 (time point 6): false [forbid: {holding}]"


def test_explains_each_kind_of_decision(box):
    policy = """
        @id("web") permit(action == Box::Action::"http:request");
        permit(action == Box::Action::"http:request")
        when { context.input.body_bytes == 40 || context.input.port * 9223372036854775807 > 0 };"""
    assert replay(box, policy, "\ufeff" + TRACE.replace("\n", "\r\n"), "--explain").stdout == (
        "@0 (time point 0): false [default-deny]\n"
        "@5 (time point 2): true [permit: web, policy_1]\n"
        "@20 (time point 4): true [permit: web, policy_1]\n"
        "@61 (time point 6): false [fault: error while evaluating policy `policy_1`: integer "
        "overflow]\n")


def test_a_sum_is_exact_and_clamped_once(box):
    largest = 2**63 - 1
    total = f"sum_within(n, 1h, {Q}{{input.body_bytes: n}})"
    policy = f"permit() when temporal {{ {total} == {largest} }};"
    trace = "".join(f"@0 {Q}({upload(size)})\n" for size in [largest, largest, -largest, -1])
    assert re.findall("true|false", replay(box, policy, trace).stdout) == [
        "true", "true", "true", "false"]


def test_a_block_past_the_step_limit_denies(box):
    def policy(depth):
        domain = ", ".join(f"(t{i}: Timepoint)" for i in range(depth))
        body = " && ".join(f"formerly within 1h ({R}{{}} && tp(t{i}))" for i in range(depth))
        return f"permit() when temporal {{ (count for {domain}. where {body} && t0 != t0) == 0 }};"
    trace = f"@0 {R}()\n" * 100 + f"@0 {Q}()\n"
    assert "true" in replay(box, policy(2), trace).stdout
    assert "limit of 20000000 steps" in replay(box, policy(8), trace, "--explain").stdout


@pytest.mark.parametrize("line, cause", [
    (f"@4 {Q}()", "this event is earlier than the one before it"),
    (f"@99999999999 {Q}()", "this time is past the limit"),
    (f"@9 {Q}(a: 1, a: 2)", "the field `a` is given twice"),
    (f"@9 {Q}(a: ", "unexpected end of input"),
    (f"@9 scope(principal: 1) {Q}()", "a scope has two entities"),
    (f"@9 {Q}(a: " + "{a: " * 300, "nesting is deeper than the limit of 200"),
], ids=range(6))
def test_a_refused_trace_names_its_line_and_prints_nothing(box, line, cause):
    result = replay(box, "permit();", f"@5 {Q}()\n{line}\n")
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr and "--> trace.log:2:" in result.stderr


def test_validation_is_skipped_only_on_request(box):
    policy, trace = 'permit(action == Other::Action::"a");', '@0 Other::Action::"a"::request()\n'
    assert replay(box, policy, trace).returncode == 1
    assert replay(box, policy, trace, "--no-validate").stdout == "@0 (time point 0): true\n"
