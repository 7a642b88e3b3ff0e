"""A plain evaluator of temporal formulas that rescans the whole history, and random formulas.

A formula is a tuple that starts with its kind. It shares nothing with the engine.
"""

import operator
from collections import namedtuple

from support.policy_driver import SECOND_NS

Event = namedtuple("Event", "time_ns action kind fields")
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
LONG_MAX = 2**63 - 1


class Model:
    """Judges the last of `events`."""

    def __init__(self, events):
        self.events = events

    def holds(self, block):
        return bool(self.rows(block, len(self.events) - 1, {}))

    def window(self, j, seconds):
        return [k for k in range(j + 1)
                if self.events[j].time_ns - self.events[k].time_ns <= seconds * SECOND_NS]

    def value(self, term, j, binding):
        match term:
            case ("literal", value):
                return value
            case ("variable", name):
                return binding.get(name)
            case ("context", path):
                return self.events[-1].fields.get(path)
            case ("aggregate", summed, declared, body):
                names = [name for name, _ in declared]
                outer = {name: value for name, value in binding.items() if name not in names}
                found = {tuple(row[name] for name in names) for row in self.rows(body, j, outer)}
                if summed is None:
                    return len(found)
                return min(sum(row[names.index(summed)] for row in found), LONG_MAX)

    def unify(self, term, value, j, binding):
        if value is None:
            return []
        if term[0] == "variable" and term[1] not in binding:
            return [{**binding, term[1]: value}]
        return [binding] if term[0] == "wildcard" or self.value(term, j, binding) == value else []

    def compare(self, op, left, right, j, binding):
        a, b = self.value(left, j, binding), self.value(right, j, binding)
        if op == "==":
            return self.unify(*((left, b) if a is None else (right, a)), j, binding)
        holds = a is not None and b is not None and (a != b if op == "!=" else ORDERINGS[op](a, b))
        return [binding] if holds else []

    def rows(self, formula, j, binding):
        distinct = {frozenset(row.items()): row for row in self.all_rows(formula, j, binding)}
        return list(distinct.values())

    def all_rows(self, formula, j, binding):
        event = self.events[j]
        match formula:
            case ("event", action, kind, patterns):
                rows = [binding] if (event.action, event.kind) == (action, kind) else []
                for path, term in patterns:
                    rows = rows and self.unify(term, event.fields.get(path), j, rows[0])
                return rows
            case ("tp", name):
                return self.unify(("variable", name), j, j, binding)
            case ("and", left, right):
                return [row for first in self.rows(left, j, binding)
                        for row in self.rows(right, j, first)]
            case ("not", operand):
                return [] if self.rows(operand, j, binding) else [binding]
            case ("formerly", seconds, operand):
                return [row for k in self.window(j, seconds)
                        for row in self.rows(operand, k, binding)]
            case ("previous", seconds, operand):
                in_reach = j - 1 in self.window(j, seconds)
                return self.rows(operand, j - 1, binding) if in_reach else []
            case ("since", seconds, left, right):
                return [row for k in self.window(j, seconds) for row in self.rows(right, k, binding)
                        if all(self.rows(left, m, row) for m in range(k + 1, j + 1))]
            case ("exists", (name, _), body):
                outer = {key: value for key, value in binding.items() if key != name}
                return [{**{key: value for key, value in row.items() if key != name}, **binding}
                        for row in self.rows(body, j, outer)]
            case ("compare", op, left, right):
                return self.compare(op, left, right, j, binding)


def spell(node):
    match node:
        case ("literal", value):
            return f'"{value}"' if isinstance(value, str) else str(value)
        case ("variable", name):
            return name
        case ("wildcard",):
            return "_"
        case ("context", path):
            return f"context.{path}"
        case ("aggregate", summed, declared, body):
            domain = ", ".join(f"({name}: {kind})" for name, kind in declared)
            return f"({f'sum {summed}' if summed else 'count'} for {domain}. where {spell(body)})"
        case ("event", action, kind, patterns):
            fields = ", ".join(f"{path}: {spell(term)}" for path, term in patterns)
            return f'Box::Action::"{action}"::{kind}{{{fields}}}'
        case ("tp", name):
            return f"tp({name})"
        case ("and", left, right):
            return f"({spell(left)} && {spell(right)})"
        case ("not", operand):
            return f"(!{spell(operand)})"
        case ("formerly" | "previous", seconds, operand):
            return f"({node[0]} within {seconds}s {spell(operand)})"
        case ("since", seconds, left, right):
            return f"({spell(left)} since within {seconds}s {spell(right)})"
        case ("exists", (name, kind), body):
            return f"(exists ({name}: {kind}). {spell(body)})"
        case ("compare", op, left, right):
            return f"({spell(left)} {op} {spell(right)})"


VALUES = {"String": ["a", "b", "c"], "Long": [1, 2, 3]}
FIELDS = {
    "net:connect": {"input.host": "String", "input.ip": "String", "input.port": "Long"},
    "http:request": {"input.host": "String", "input.port": "Long", "input.body_bytes": "Long"},
}
CONTEXT = {"String": ["input.host", "input.host", "input.ip"], "Long": ["input.port"]}


class Generator:
    """Makes formulas that keep the binding rules. Scopes map each variable's name to its type."""

    def __init__(self, random):
        self.random = random

    def chance(self, probability):
        return self.random.random() < probability

    def window(self):
        return self.random.choice([1, 2, 3, 5, 8, 20, 60])

    def term(self, kind, bound):
        choices = [("variable", name) for name in bound if bound[name] == kind] * 3
        if kind != "Timepoint":
            choices += [("literal", self.random.choice(VALUES[kind])),
                        ("context", self.random.choice(CONTEXT[kind]))]
        return self.random.choice(choices)

    def event(self, bound, wanted):
        action = self.random.choice(list(FIELDS))
        kind = self.random.choice(["request", "request", "request", "response", "error"])
        fields = dict(FIELDS[action])
        if (action, kind) == ("http:request", "response"):
            fields["output.status"] = "Long"
        patterns = [(self.random.choice([path for path in fields if fields[path] == wanted[name]]),
                     ("variable", name)) for name in wanted]
        while self.chance(0.4):
            path = self.random.choice(list(fields))
            term = self.term(fields[path], {**bound, **wanted})
            patterns.append((path, ("wildcard",) if self.chance(0.2) else term))
        return ("event", action, kind, patterns)

    def atom(self, bound, wanted):
        plain = {name: kind for name, kind in wanted.items() if kind != "Timepoint"}
        formula = self.event(bound, plain)
        for name in sorted(wanted.keys() - plain.keys()):
            pair = [formula, ("tp", name)]
            formula = ("and", *(pair[::-1] if self.chance(0.2) else pair))
        return formula

    def declare(self, kinds, taken):
        """Fresh names, except that one may shadow a variable which already has a value."""
        names = self.random.sample([name for name in "abcdefghijkl" if name not in taken],
                                   len(kinds))
        return dict(zip(names, kinds))

    def aggregate(self, depth, bound, wanted):
        kinds = self.random.choice([["Timepoint"], ["Timepoint"], ["Long", "Timepoint"], ["Long"],
                                    ["String"], ["String", "Long"], ["Timepoint", "Timepoint"]])
        declared = self.declare(kinds, wanted)
        outer = {name: kind for name, kind in bound.items() if name not in declared}
        body = (self.past if self.chance(0.8) else self.formula)(depth - 1, outer, declared)
        longs = [name for name in declared if declared[name] == "Long"]
        summed = longs[0] if longs and self.chance(0.7) else None
        return ("aggregate", summed, list(declared.items()), body)

    def comparison(self, depth, bound):
        if depth > 0 and self.chance(0.6):
            return ("compare", self.random.choice([*ORDERINGS, "==", "!="]),
                    self.aggregate(depth, bound, {}), ("literal", self.random.randrange(5)))
        kind = self.random.choice([*bound.values(), "Long"])
        ops = ["==", "!=", *(ORDERINGS if kind == "Long" else [])]
        return ("compare", self.random.choice(ops), self.term(kind, bound), self.term(kind, bound))

    def past(self, depth, bound, wanted):
        operand = self.formula(depth - 1, bound, wanted)
        kind = self.random.choice(["formerly"] * 4 + ["since"] * 3 + ["previous"])
        if kind != "since":
            return (kind, self.window(), operand)

        def left():
            inner = self.formula(depth - 2, {**bound, **wanted}, {})
            return ("not", inner) if self.chance(0.8) else inner
        return (kind, self.window(), ("and", left(), left()) if self.chance(0.2) else left(),
                operand)

    def formula(self, depth, bound, wanted):
        """A formula that gives values to `wanted`, and may read `bound`."""
        roll = self.random.random()
        if depth <= 0 or roll < 0.1:
            if list(wanted.values()) == ["Timepoint"] and self.chance(0.1):
                return ("tp", *wanted)
            return self.atom(bound, wanted)
        if roll < 0.35:
            return self.past(depth, bound, wanted)
        if roll < 0.6:
            first = {name: kind for name, kind in wanted.items() if self.chance(0.8)}
            rest = {name: kind for name, kind in wanted.items() if name not in first}
            return ("and", self.formula(depth - 1, bound, first),
                    self.formula(depth, {**bound, **first}, rest))
        if roll < 0.7 and len(wanted) < 3:
            declared = self.declare([self.random.choice([*VALUES, "Timepoint"])], wanted)
            outer = {name: kind for name, kind in bound.items() if name not in declared}
            return ("exists", *declared.items(),
                    self.formula(depth - 1, outer, {**wanted, **declared}))
        if list(wanted.values()) == ["Long"] and roll < 0.8:
            value = (self.aggregate(depth, bound, wanted) if self.chance(0.7)
                     else ("context", "input.port"))
            return ("compare", "==", value, ("variable", *wanted))
        if wanted:
            return self.atom(bound, wanted)
        stamps = [name for name in bound if bound[name] == "Timepoint"]
        if stamps and roll < 0.74:
            return ("tp", self.random.choice(stamps))
        if roll < 0.82:
            return ("not", self.formula(depth - 1, bound, {}))
        return self.comparison(depth, bound)

    def block(self):
        depth = self.random.randint(1, 4)
        return self.random.choice([self.past(depth, {}, {}), self.formula(depth, {}, {}),
                                   self.comparison(depth, {})])
