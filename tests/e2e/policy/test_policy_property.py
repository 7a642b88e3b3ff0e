"""The incremental engine and its stored history, against a plain evaluator."""

import os
import random
import re

import pytest

from support.policy_driver import SECOND_NS, Driver
from support.temporal_model import FIELDS, LONG_MAX, VALUES, Event, Generator, Model, spell

SEEDS = int(os.environ.get("BOX_POLICY_SEEDS", 4))
# One rule that observes every event would hide a mistake about which events need storing.
RULE_COUNTS = [25, 25, 25, 6, 6, 3, 3, 3, 3, 1, 1, 1]
EVENTS = 40


def random_event(rng, time_ns):
    action = rng.choice([*FIELDS, *FIELDS, *FIELDS, "fs:read"])
    kind = rng.choice(["request", "request", "request", "response", "error"])
    fields = {path: rng.choice(VALUES[name]) for path, name in FIELDS.get(action, {}).items()}
    if action == "fs:read":
        fields["input.path"] = "~/a"
    if kind != "request" or rng.random() < 0.3:
        fields.pop("input.ip", None)
    if action == "http:request" and rng.random() < 0.05:
        fields["input.body_bytes"] = LONG_MAX
    if (action, kind) == ("http:request", "response") and rng.random() < 0.8:
        fields["output.status"] = rng.choice(VALUES["Long"])
    return Event(time_ns, action, kind, fields)


def send(driver, event):
    members = {"input": {path[6:]: value for path, value in event.fields.items()
                         if path.startswith("input.")}}
    if "output.status" in event.fields:
        members["status"] = event.fields["output.status"]
    return driver.ask(event.kind, action=event.action, **members)


class Run:
    """One box over time. Each rule forbids, so a denial names exactly the blocks that hold."""

    def __init__(self, driver, rng, history, rule_count):
        self.driver, self.rng, self.history = driver, rng, history
        self.rule_count = rule_count
        self.events = []
        self.rules = {}
        self.verdicts = []
        self.add_rules()
        self.load(committed=False)

    def add_rules(self):
        while len(self.rules) < self.rule_count:
            block = Generator(self.rng).block()
            # Rules that differ only in their variables' names would share a history.
            text = f"when {{ {len(self.events)} >= 0 }} when temporal {{ {spell(block)} }}"
            self.rules.setdefault(text, (block, len(self.events)))

    def load(self, committed):
        self.order = self.rng.sample(list(self.rules), len(self.rules))
        policy = "".join(f"forbid() {text};\n" for text in self.order)
        self.driver.ask("load", policy=policy, history=self.history, committed=committed,
                        unvalidated=True, fold=self.rng.choice([0, 1, 3, 7]))

    def restart(self):
        if self.rng.random() < 0.2:
            self.driver.crash()
        if self.rng.random() < 0.3:
            for text in self.rng.sample(list(self.rules), (self.rule_count + 3) // 4):
                del self.rules[text]
            self.add_rules()
        self.load(committed=True)

    def step(self):
        self.driver.now_ns += self.rng.choice([1, 1, 1, 2, 2, 4, 10]) * SECOND_NS // 2
        event = random_event(self.rng, self.driver.now_ns)
        self.events.append(event)
        denial = send(self.driver, event)
        if event.kind != "request":
            return
        assert "could not be evaluated" not in denial
        applied = {int(index) for index in re.findall(r"policy: policy_(\d+)", denial)}
        for index, text in enumerate(self.order):
            block, start = self.rules[text]
            expected = Model(self.events[start:]).holds(block)
            assert (index in applied) == expected, (text, self.events[start:])
            self.verdicts.append(expected)


def run_traces(scratch, seed):
    verdicts = []
    with Driver(scratch / "log") as driver:
        for trace, rule_count in enumerate(RULE_COUNTS):
            rng = random.Random(f"{seed}/{trace}")
            run = Run(driver, rng, scratch / f"{trace}.db", rule_count)
            for _ in range(EVENTS):
                run.step()
                if run.rng.random() < 0.1:
                    run.restart()
            verdicts += run.verdicts
    return verdicts


@pytest.mark.parametrize("seed", range(SEEDS))
def test_engine_equals_the_plain_evaluator(scratch, seed):
    verdicts = run_traces(scratch, seed)
    assert 0.1 < sum(verdicts) / len(verdicts) < 0.9
