"""Which decisions get a record of their own, and how the records are numbered."""

import json
from collections import Counter

import pytest

from support.harness import PERMIT_ALL
from support.otlp import default_file, items, read_requests

POLICY = """
@id("docs") permit(principal, action, resource)
when { context.input has path && context.input.path like "*.md" };
@id("everything") """ + PERMIT_ALL + """
@id("no_env") forbid(principal, action, resource)
when { context.input has path && context.input.path like "*.env" };
"""
NAMES = [f"{number:03}.{'md' if number % 2 else 'c'}" for number in range(100)]
PATHS = [f"~/project/{name}" for name in NAMES]
READ_ALL = "for name in 0*; do : <$name; done"
P = "strands.box.policy."


@pytest.fixture(autouse=True)
def project(box):
    box.policy = POLICY
    for name in *NAMES, ".env":
        (box.project / name).write_text("")


def reads(box):
    """The paths with a record of their own, and those that are listed."""
    records = [record for record in box.decisions() if record.get("operation") == "read_content"]
    return ([record["resource"] for record in records if "paths" not in record],
            sorted(path for record in records for path in record.get("paths", [])))


def test_a_command_has_32_reads_recorded_and_the_rest_listed_once_a_run(box):
    box.run(f"bash -c '{READ_ALL}; {READ_ALL}'; bash -c '{READ_ALL}'")
    assert reads(box) == (PATHS[:32] * 2, PATHS)
    assert all(path.endswith(".md") == (record["rule"] == "docs")
               for record in box.decisions() for path in record.get("paths", []))
    default_file(box).unlink()
    box.shell(READ_ALL)
    assert reads(box) == (PATHS[:32], PATHS[32:])


def test_the_log_shows_each_listed_path_before_the_next_command(box):
    box.shell(f"{READ_ALL}; true")
    result = box.verb("log", "--config", box.config_file, "--json")
    *files, last = (json.loads(line)["resource"] for line in result.stdout.splitlines())
    assert (sorted(files), last, result.stderr) == (PATHS, "true", "")


def test_denials_and_changes_are_never_folded(box):
    box.shell(f"{READ_ALL}; for n in 1 2 3; do : <.env; [[ -e .env ]]; : >new; done")
    counts = Counter((record["verdict"], record["operation"]) for record in box.decisions()
                     if record["resource"] in ("~/project/.env", "~/project/new"))
    assert counts == {("deny", "read_content"): 3, ("deny", "read_metadata"): 3,
                      ("permit", "write_content"): 3}


@pytest.mark.parametrize("every_decision", [False, True])
def test_one_key_records_everything_and_changes_no_verdict(box, every_decision):
    box.config["records"] = {"every_decision": every_decision}
    box.policy += """forbid(principal, action == Box::Action::"fs:write", resource) when temporal {
        count_within(1h, Box::Action::"fs:read"::request{
            input.operation: Box::FsReadOperation::"read_content" }) >= 200 };"""
    box.shell(f"[[ -e 000.c ]]; {READ_ALL}; : >early; {READ_ALL}; : >late")
    assert (box.project / "early").exists() and not (box.project / "late").exists()
    operations = {record["operation"] for record in box.decisions()}
    assert ("read_metadata" in operations) == ("enumerate" in operations) == every_decision
    assert reads(box) == ((PATHS * 2, []) if every_decision else (PATHS[:32], PATHS))


def test_each_target_numbers_its_records_with_no_gap(box):
    box.config["telemetry"] = {
        word: {"kind": "file", "destination": box.root / word, "include": [word]}
        for word in ("deny", "permit")}
    box.run(f"for n in 1 2 3; do bash -c '{READ_ALL}; : <.env; [[ -e x ]]; : >x' & done; wait")
    for word in "deny", "permit":
        numbers = [item.attributes[P + "sequence"]
                   for item in items(read_requests(box.root / word), "logs", "box")]
        assert len(numbers) >= 3 and numbers == list(range(1, len(numbers) + 1))


def test_the_log_points_out_a_gap(box):
    box.shell(": >1; : >2; : >3; : >4")
    assert box.verb("log", "--config", box.config_file).stderr == ""
    requests = read_requests(default_file(box))
    for request in requests:
        for scope in request.get("resourceLogs", [{"scopeLogs": []}])[0]["scopeLogs"]:
            scope["logRecords"] = [record for record in scope["logRecords"]
                                   if not any(f"project/{n}" in str(record) for n in (2, 3))]
    default_file(box).write_text("".join(json.dumps(request) + "\n" for request in requests))
    (warning,) = box.verb("log", "--config", box.config_file).stderr.splitlines()
    assert "records 2 to 3 of run" in warning
