"""Parsing, strict validation and evaluation, against Cedar's own engine."""

import collections
import json
import os
import random
import shutil
import subprocess

import pytest

from support.cedar_generator import MISTAKES, Generator
from support.harness import NODE_MODULES
from support.policy_driver import Driver, Refused

POLICIES = int(os.environ.get("BOX_CEDAR_POLICIES", 800))
SHELL = {"command": "git a", "program": "git", "arg_count": 1, "cwd": "~"}
REQUESTS = [
    ("fs:read", {"path": "~/a.txt", "operation": ("Box::FsReadOperation", "enumerate")}),
    ("fs:write", {"path": "a*é\n", "operation": ("Box::FsWriteOperation", "create_dir")}),
    ("net:connect", {"host": "a", "ip": "a", "port": 443}),
    ("http:request", {"host": "10.0.0.1", "port": 1, "method": "GET", "path": "", "body_bytes": 2,
                      "intercepted": True}),
    ("shell:exec", SHELL),
    ("shell:spawn", {**SHELL, "arg1": "a", "program_path": "/g", "credential_reads": ["a", "git"]}),
]
# Cedar has since made this a warning; the language that Box implements refuses it.
NO_ACTION = "unable to find an applicable action"


def as_json(value):
    return {"__entity": {"type": value[0], "id": value[1]}} if isinstance(value, tuple) else value


def as_trace(value):
    if isinstance(value, tuple):
        return f'{value[0]}::"{value[1]}"'
    return json.dumps(value, ensure_ascii=False)


def ask_cedar(schema, policies):
    requests = [{"action": action,
                 "context": {"input": {name: as_json(value) for name, value in fields.items()}}}
                for action, fields in REQUESTS]
    result = subprocess.run(
        [shutil.which("node"), NODE_MODULES.parent / "cedar_oracle.cjs"], capture_output=True,
        input=json.dumps({"schema": schema, "policies": policies, "requests": requests}), text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def ask_box(driver, policy):
    """None if it does not parse; otherwise whether it validates, and its decisions."""
    trace = "".join(
        f'@0 Box::Action::"{action}"::request(input: {{'
        + ", ".join(f"{name}: {as_trace(value)}" for name, value in fields.items()) + "})\n"
        for action, fields in REQUESTS)
    try:
        driver.ask("load", policy=policy, unvalidated=True)
    except Refused:
        return None
    decisions = ["fault" if "[fault" in line else "allow" if "true [" in line else "deny"
                 for line in driver.ask("replay", trace=trace).splitlines()]
    try:
        driver.ask("load", policy=policy)
    except Refused as refusal:
        # Box goes on to checks of its own once Cedar's have passed.
        return any(text in str(refusal) for text in ["inert literal", "never holds"]), decisions
    return True, decisions


def test_box_agrees_with_cedar(scratch):
    if not (NODE_MODULES / "@cedar-policy" / "cedar-wasm").exists():
        pytest.skip("needs the packages of tests/node")
    generator = Generator(random.Random(1))
    policies = [generator.policy() for _ in range(POLICIES)]
    policies += [f"permit(principal, action, resource) when {{ ({text}) == ({text}) }};"
                 for text in MISTAKES]
    seen = collections.Counter()
    differences = []
    with Driver(scratch / "log") as driver:
        for policy, cedar in zip(policies, ask_cedar(driver.ask("schema"), policies), strict=True):
            expected = cedar and (
                not cedar["errors"] and not any(NO_ACTION in text for text in cedar["warnings"]),
                cedar["decisions"])
            if (ours := ask_box(driver, policy)) != expected:
                differences.append(f"{policy}\n  Box: {ours}\n  Cedar: {cedar}")
            seen.update([expected[0], *expected[1]] if expected else [None])
    assert not differences, "\n".join(sorted(differences, key=len)[:20])
    assert min(seen[outcome] for outcome in [None, True, False, "allow", "deny", "fault"]) > 5
