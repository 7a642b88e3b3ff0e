"""Policies whose verdicts show what the stored history holds."""

import contextlib
import os
import sqlite3

import pytest

from support.harness import PERMIT_ALL
from support.policy_driver import SECOND_NS, Refused

CONNECT = 'Box::Action::"net:connect"'
BUDGET = f"""permit();
@id("budget") forbid(action == {CONNECT})
when temporal {{ count_within(1h, {CONNECT}::request{{}}) > 2 }};
"""
# A file that exists was permitted, so its event must be in the history for good.
REMEMBERS_WRITES = PERMIT_ALL + """
@id("written") forbid(principal, action == Box::Action::"fs:delete", resource)
when temporal {
    formerly within 1h Box::Action::"fs:write"::request{ input.path: context.input.path } };"""


class Store:
    def __init__(self, driver, folder):
        self.driver = driver
        self.path = folder / "history.db"

    def load(self, policy=BUDGET, committed=True, fold=0):
        """`fold` is the number of events after which the history is folded into pages."""
        self.driver.ask("load", policy=policy, history=self.path, committed=committed, fold=fold)

    def connect(self, after_seconds=1, host="a"):
        self.driver.now_ns += int(after_seconds * SECOND_NS)
        return self.driver.ask("request", action="net:connect", input={"host": host, "port": 1})

    def spend_budget(self):
        self.load(committed=False)
        assert [self.connect(), self.connect()] == ["permit", "permit"]
        self.driver.ask("close")

    def query(self, sql):
        with contextlib.closing(sqlite3.connect(self.path)) as db, db:
            return db.execute(sql).fetchall()

    def refusal(self, **options):
        before = self.path.exists() and self.path.read_bytes()
        with pytest.raises(Refused) as refused:
            self.load(**options)
        assert (self.path.exists() and self.path.read_bytes()) == before
        return str(refused.value)


def assert_writes_are_remembered(box):
    written = set(os.listdir(box.project))
    (box.project / "never-written").touch()
    result = box.shell("rm *")
    assert set(os.listdir(box.project)) == written, result.stderr
