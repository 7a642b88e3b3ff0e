"""The stored history: restarts, edits, clocks, damage and failed writes."""

import contextlib
import os
import resource
import signal
import sqlite3
import struct
from pathlib import Path

import pytest

from support.history import BUDGET, CONNECT, Store
from support.policy_driver import SECOND_NS, Driver
from support.rules import FAULT


@pytest.fixture
def store(scratch):
    with Driver(scratch / "log") as driver:
        yield Store(driver, scratch)


@pytest.mark.parametrize("edited", [
    "// A comment.\r\n" + BUDGET.replace("(", " (\n ").replace("1h", "60m"),
    BUDGET.replace("permit();", "") + "permit(principal, action, resource);",
    BUDGET.replace('@id("budget")', '@id("budget") @description("Enough.")'),
    BUDGET + f'forbid() when temporal {{ formerly within 1h {CONNECT}::error{{}} }};',
], ids=["layout", "order", "annotation", "another rule"])
def test_an_edit_that_leaves_a_rule_alone_keeps_its_history(store, edited):
    store.spend_budget()
    store.load(edited)
    assert "[policy: budget]" in store.connect()
    assert "budget" not in store.driver.log.read_text()


@pytest.mark.parametrize("edited", [
    BUDGET.replace("> 2", ">= 3"), BUDGET.replace("1h", "2h"),
    BUDGET.replace("when temporal", "when { true } when temporal"),
], ids=["threshold", "window", "condition"])
def test_any_other_edit_resets_it_and_says_so(store, edited):
    store.spend_budget()
    assert store.driver.log.read_text() == ""
    store.load(edited)
    assert store.driver.log.read_text() == (
        'strands-box: rule @id("budget") (rule 2) is new or changed, so its history is reset\n')
    assert [store.connect(), store.connect()] == ["permit", "permit"]
    store.load(edited)
    assert "[policy: budget]" in store.connect()


def test_a_rule_that_comes_back_starts_empty(store):
    store.spend_budget()
    store.load("permit();")
    store.load()
    assert store.connect() == "permit"


def test_a_refused_policy_changes_nothing(store):
    store.spend_budget()
    store.refusal(policy="permit(")
    store.load()
    assert "[policy: budget]" in store.connect()


def test_an_unchanged_history_is_not_written(store):
    store.spend_budget()
    before = store.path.stat().st_mtime_ns
    store.load()
    store.driver.ask("close")
    assert store.path.stat().st_mtime_ns == before


def test_time_counts_while_the_box_is_stopped(store):
    store.spend_budget()
    store.driver.now_ns += 3600 * SECOND_NS
    store.load()
    assert store.connect() == "permit"


def test_setting_the_clock_back_frees_nothing(store):
    store.spend_budget()
    store.driver.now_ns -= 200 * SECOND_NS
    store.load()
    assert "[policy: budget]" in store.connect(-50)
    assert FAULT in store.connect(-100)
    store.driver.ask("close")
    assert "ahead of the clock" in store.refusal()
    store.driver.now_ns += 350 * SECOND_NS
    store.load()
    assert "[policy: budget]" in store.connect()


def test_an_outcome_is_kept_while_the_clock_is_wrong(store):
    store.load(f"permit(); forbid() when temporal {{ formerly within 1h {CONNECT}::error{{}} }};",
               committed=False)
    assert store.connect() == "permit"
    store.driver.now_ns -= 900 * SECOND_NS
    store.driver.ask("error", action="net:connect", input={"host": "a", "port": 1})
    assert "[policy: policy_1]" in store.connect(900)


def test_only_what_a_rule_can_still_observe_is_stored(store):
    store.load(committed=False)
    for _ in range(300):
        store.driver.ask("request", action="fs:read", input={"path": "~/a"})
        store.connect(600, host="secret.example")
    store.driver.ask("close")
    bodies = store.query("SELECT body FROM events")
    assert len(bodies) == 7 and not any(b"secret" in body for body, in bodies)


def test_a_long_run_keeps_few_events_and_only_the_pages_in_reach(store):
    policy = BUDGET.replace("1h", "1s") + f"""@id("kept") forbid() when temporal {{
        count_within(1d, {CONNECT}::request{{input.host: "kept"}}) > 31 }};"""
    store.load(policy, committed=False, fold=10)
    for host in ["kept"] * 30 + ["a"] * 105:
        assert store.connect(0.6, host=host) == "permit"
    store.driver.crash()
    assert store.query("SELECT count(*) FROM events") == [(6,)]
    assert store.query("SELECT count(*) FROM pages") == [(3 + 1,)]
    store.load(policy)
    assert store.connect(host="kept") == "permit"
    assert "[policy: kept]" in store.connect(host="kept")


def test_a_start_reads_no_page_and_a_damaged_one_denies(store):
    store.load(committed=False, fold=1)
    assert store.connect() == "permit"
    store.driver.ask("close")
    store.query("UPDATE pages SET rows = x'00'")
    store.load()
    assert store.driver.ask("request", action="fs:read", input={"path": "~/a"}) == "permit"
    assert FAULT in store.connect()
    assert f"the history {store.path} is damaged" in store.driver.log.read_text()


def test_a_rule_that_comes_back_does_not_find_its_pages(store):
    other = f"forbid() when temporal {{ formerly within 1h {CONNECT}::error{{}} }};"
    store.load(BUDGET + other, committed=False, fold=1)
    assert [store.connect(), store.connect()] == ["permit", "permit"]
    store.load("permit();" + other)
    store.load(BUDGET + other)
    assert store.connect() == "permit"


def test_repeats_of_an_event_that_is_not_counted_are_stored_once(store):
    store.load(f"forbid(action == {CONNECT}) when temporal {{ formerly within 1h "
               f"{CONNECT}::request{{input.host: context.input.host}} }};", committed=False)
    for host in "ab" * 20:
        store.connect(host=host)
    store.driver.ask("close")
    assert store.query("SELECT count(*) FROM events") == [(2,)]


@pytest.mark.parametrize("number", [1, 2])
def test_each_format_is_still_read_and_folded(store, number):
    dump = Path(__file__).parents[1] / "data" / f"history-format-{number}.sql"
    with contextlib.closing(sqlite3.connect(store.path)) as db:
        db.executescript(dump.read_text())
    for fold in 1, 0:
        store.load(fold=fold)
    assert "[policy: budget]" in store.connect(5)
    store.driver.ask("close")
    assert store.query("PRAGMA user_version") == [(2,)]


def test_record_and_history_must_agree(store):
    assert store.refusal() == (
        "policy staging failed: the box record is committed, but the history "
        f"{store.path} is absent. Wipe the box directory to start again.")
    store.path.touch()
    assert f"{store.path} is empty. Wipe" in store.refusal()
    store.load(committed=False)
    store.driver.crash()
    store.spend_budget()
    assert (f"the box record is not committed, but the history {store.path} holds "
            f"{store.path.stat().st_size} bytes. Wipe") in store.refusal(committed=False)


@pytest.mark.parametrize("damage", [
    lambda data: b"not a database" * 100,
    lambda data: data[:len(data) // 2],
    lambda data: data[:1024] + bytes(len(data) - 1024),
    lambda data: data.replace(b"\x07request", b"\x07reqvest", 1),
    lambda data: b"\x07reqvest".join(data.rsplit(b"\x07request", 1)),
], ids=["foreign", "truncated", "zeroed", "rule", "event"])
def test_a_damaged_history_is_refused_and_left_alone(store, damage):
    store.spend_budget()
    store.path.write_bytes(damage(store.path.read_bytes()))
    assert f"the history {store.path} is damaged" in store.refusal()


def flip_last_byte(path):
    data = path.read_bytes()
    path.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))


@pytest.mark.parametrize("damage", [
    Path.unlink, flip_last_byte, lambda log: os.truncate(log, 0),
    lambda log: os.truncate(log, log.stat().st_size - 1),
], ids=["deleted", "flipped", "emptied", "cut"])
def test_events_lost_with_the_wal_are_noticed(store, damage):
    store.load(committed=False)
    assert [store.connect(), store.connect()] == ["permit", "permit"]
    store.driver.crash()
    log = Path(f"{store.path}-wal")
    whole = log.read_bytes()
    damage(log)
    assert "is damaged: its latest events are missing" in store.refusal()
    log.write_bytes(whole)
    store.load()
    assert "[policy: budget]" in store.connect()


def test_an_older_copy_of_the_history_is_noticed(store):
    store.load(committed=False)
    store.driver.ask("close")
    older = store.path.read_bytes()
    store.spend_budget()
    store.path.write_bytes(older)
    assert "its latest events are missing" in store.refusal()


@pytest.mark.parametrize("was_synced", [False, True])
def test_a_power_cut_may_lose_only_what_was_not_synced(store, was_synced):
    store.load(committed=False)
    assert store.connect() == "permit"
    store.driver.crash()
    mark = Path(f"{store.path}.mark")
    synced_ns, written_ns, _ = struct.unpack("qq40s", mark.read_bytes())
    assert synced_ns == written_ns == store.driver.now_ns
    mark.write_bytes(struct.pack("qq40s", synced_ns * was_synced, written_ns, b"an earlier boot"))
    Path(f"{store.path}-wal").unlink()
    if was_synced:
        assert "its latest events are missing" in store.refusal()
    else:
        store.load()


def test_expiry_is_not_taken_for_loss(store):
    store.spend_budget()
    store.driver.now_ns += 7200 * SECOND_NS
    for _ in range(2):
        store.load()
        store.driver.ask("close")
    assert store.query("SELECT count(*) FROM events") == [(1,)]


def test_a_newer_format_is_refused(store):
    store.spend_budget()
    store.query("PRAGMA user_version = 3")
    assert "has format 3, and this build reads format 2" in store.refusal()


@pytest.mark.parametrize("limit", [8000, 12000, 20000, 50000])
def test_a_failed_write_denies_from_then_on_and_loses_no_permit(scratch, limit):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    policy = BUDGET.replace("> 2", "> 100")
    with Driver(scratch / "log", preexec_fn=limit_file_size) as driver:
        store = Store(driver, scratch)
        store.load(policy, committed=False)
        answers = [store.connect() for _ in range(50)]
        permits = answers.count("permit")
        assert 0 < permits < 50 and all(FAULT in answer for answer in answers[permits:])
        assert FAULT in driver.ask("request", action="fs:read", input={"path": "~/a"})
        driver.crash()
    assert "dogwood evaluation failed: cannot write the history" in driver.log.read_text()
    assert store.query("PRAGMA integrity_check") == [("ok",)]
    assert store.query("SELECT count(*) FROM events") == [(permits,)]
