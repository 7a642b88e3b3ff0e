"""Random Cedar policies for Box's schema: mostly well typed, with a few mistakes of each kind."""

ACTIONS = ["fs:read", "fs:write", "net:connect", "http:request", "shell:exec", "shell:spawn"]
LEAVES = {
    "Bool": ["true", "false"],
    "Long": ["0", "1", "2", "-1", "443", "9223372036854775807", "-9223372036854775808"],
    "String": ['""', '"a"', '"git"', '"~/a.txt"', r'"a*\u{e9}\n"', r'"\x61"', '"é"'],
    "Entity": ["principal", "resource", "action", 'Box::Agent::"self"', 'Box::Agent::"other"',
               'Box::Action::"fs:read"', 'Box::Action::"net:connect"', 'Box::Resource::"unused"',
               'Box::FsReadOperation::"enumerate"', 'Box::FsWriteOperation::"symlink"'],
    "decimal": [f'decimal("{text}")' for text in
                ["1.0", "1.00", "-0.5", "0.0001", "922337203685477.5807", "-922337203685477.5808"]],
    "ip": [f'ip("{text}")' for text in
           ["127.0.0.1", "127.0.0.1/32", "127.0.0.1/7", "10.1.2.3/8", "10.0.0.0/9", "224.0.0.1",
            "224.0.0.0/3", "0.0.0.0/0", "::1", "::1/127", "ff02::1", "2001:DB8::/32", "::/0"]],
    "datetime": [f'datetime("{text}")' for text in
                 ["2024-02-29", "1969-12-31T23:59:59.999Z", "2024-02-29T01:00:00+0100",
                  "0000-01-01", "9999-12-31T23:59:59-2359"]],
    "duration": [f'duration("{text}")' for text in
                 ["1d", "24h", "-1h30m", "1m1ms", "90s", "0ms", "9223372036854775807ms",
                  "-9223372036854775808ms"]],
    "Record": ["context", "context.input", "{}", "{a: 1}", '{"a": 1, b: "x"}'],
}
FIELDS = {
    "fs": {"String": ["path"], "Entity": ["operation"]},
    "net": {"String": ["host", "ip"], "Long": ["port"]},
    "http": {"String": ["host", "path"], "Long": ["port", "body_bytes"], "Bool": ["intercepted"]},
    "shell": {"String": ["program", "arg1"], "Long": ["arg_count"], "Set": ["credential_reads"]},
}
# <Type> is an expression of that type; <T> is one type, chosen once for the form.
FORMS = {
    "Bool": ["<Bool> && <Bool>", "<Bool> || <Bool>", "<Bool> && <Bool> || <Bool>", "!<Bool>",
             "<T> == <T>", "<T> != <T>", "<Long> < <Long>", "<Long> >= <Long>",
             "<datetime> <= <datetime>", "<duration> > <duration>", "<String> like <pattern>",
             "<Record> has <name>", "<Entity> has <name>", "context has input.<name>",
             "context has output.status && context.output.status > 0",
             "<guard> && <guarded>", "(<guard> || <guard>) && <guarded>",
             "(<guard> && <Bool>) && <guarded>", "(<Bool> || <guard>) && <guarded>",
             "if <guard> then <guarded> else <Bool>", "!(<guard>) || <guarded>",
             "(if <Bool> then <guard> else <guard>) && <guarded>",
             "<Entity> in <Entity>", "<Entity> in [<Entity>, <Entity>]", "<Entity> is <type>",
             "<Entity> is <type> in <Entity>", "<Entity>.hasTag(<String>)",
             "<Entity>.hasTag(<String>) && <Entity>.getTag(<String>) == 1",
             "[<T>, <T>].contains(<T>)", "[<T>, <T>].containsAll([<T>])",
             "[<T>].containsAny([<T>, <T>])", "<Set>.isEmpty()", "<Set>.contains(<String>)",
             "<decimal>.lessThan(<decimal>)", "<decimal>.lessThanOrEqual(<decimal>)",
             "<decimal>.greaterThan(<decimal>)", "<decimal>.greaterThanOrEqual(<decimal>)",
             "<ip>.isIpv4()", "<ip>.isIpv6()", "<ip>.isLoopback()", "<ip>.isMulticast()",
             "<ip>.isInRange(<ip>)"],
    "Long": ["<Long> + <Long>", "<Long> - <Long> - <Long>", "<Long> + <Long> * <Long>", "-<Long>",
             "<duration>.toMilliseconds()", "<duration>.toSeconds()", "<duration>.toMinutes()",
             "<duration>.toHours()", "<duration>.toDays()"],
    "datetime": ["<datetime>.offset(<duration>)", "<datetime>.toDate()"],
    "duration": ["<datetime>.durationSince(<datetime>)", "<datetime>.toTime()"],
    "Set": ["[<String>]", "[<String>, <String>]"],
    "Record": ["{a: <T>}", "{a: <Long>, b: <String>}"],
}
WORDS = {
    "pattern": ['"*"', '""', '"a*"', '"*.txt"', '"*a*t*"', r'"a\**"', '"~/*/*"', '"g*it*t"',
                '"**é"'],
    "name": ["a", "path", "ip", "arg1", "input", "port", "operation"],
    "type": ["Box::Agent", "Box::Resource", "Box::Action", "Box::FsReadOperation"],
    "guard": ["context.input has ip", "context.input has arg1", 'context["input"] has "arg1"',
              "context has input.ip", "context has input.arg1"],
    "guarded": ['context.input.ip == "a"', 'context.input.arg1 like "a*"'],
}
MISTAKES = [
    "[]", "9223372036854775808", 'Box::Nothing::"a"', 'Box::Action::"fs:reed"', "principal.name",
    'Box::FsReadOperation::"symlink"', "context.output.status", "ip(context.input.host)",
    "1 == 1 == 1", "4 / 2", "{a: 1, a: 2}", r'"\q"', r'"\*"', "!!!!!true", "context.if", "nothing",
    "[1, 2,]", "[1].contains()", "[1].size()", "resource is Box::Nothing", "- - 1", "-!true",
    "-9223372036854775808.a",
    *(f'decimal("{text}")' for text in ["1", "1.", ".5", "1.00000", "922337203685477.5808",
                                        "+1.0"]),
    *(f'ip("{text}")' for text in ["1.2.3", "01.2.3.4", "1.2.3.4/33", "1.2.3.4/08",
                                   "::ffff:1.2.3.4"]),
    *(f'datetime("{text}")' for text in ["2023-02-29", "2024-01-01T00:00:00", "2024-1-1",
                                         "2024-01-01T00:00:60Z", "2024-01-01T00:00:00+2400"]),
    *(f'duration("{text}")' for text in ["", "-", "1s1m", "1", "1.5h", "106751991168d"]),
]
TYPES = [*LEAVES, "Set"]


class Generator:
    def __init__(self, random):
        self.random = random
        self.family = "fs"

    def fill(self, form, depth, own=None):
        chosen = {"T": self.random.choice(TYPES), "Own": own}
        head, *parts = form.replace(" < ", " \0 ").replace("<=", "\0=").split("<")
        for part in parts:
            hole, rest = part.split(">", 1)
            head += (self.random.choice(WORDS[hole]) if hole in WORDS
                     else self.expression(chosen.get(hole, hole), depth - 1)) + rest
        return head.replace("\0", "<")

    def expression(self, kind, depth):
        roll = self.random.random()
        if roll < 0.015:
            return f"({self.random.choice(MISTAKES)})"
        if roll < 0.04:
            kind = self.random.choice(TYPES)
        if depth > 0 and roll > 0.92:
            form = self.random.choice(["if <Bool> then <Own> else <Own>", "{a: <Own>}.a"])
            return f"({self.fill(form, depth, kind)})"
        if kind == "Set" and roll < 0.7 or depth > 0 and kind in FORMS and roll > 0.2:
            return f"({self.fill(self.random.choice(FORMS[kind]), depth)})"
        fields = [f"context.input.{name}" for name in FIELDS[self.family].get(kind, [])]
        return self.random.choice(fields if fields and self.random.random() < 0.5
                                  else LEAVES.get(kind, ['["a"]']))

    def policy(self):
        first, second = self.random.sample(ACTIONS, 2)
        self.family = first.split(":")[0]
        action = self.random.choice([f'action == Box::Action::"{first}"'] * 5 + [
            "action", f'action in [Box::Action::"{first}", Box::Action::"{second}"]'])
        principal = self.random.choice(["principal"] * 20 + [
            'principal == Box::Agent::"self"', 'principal in Box::Agent::"other"',
            "principal is Box::Agent", "principal is Box::Resource"])
        clauses = (f"{self.random.choice(['when', 'when', 'unless'])} "
                   f"{{ {self.expression('Bool', self.random.randint(1, 3))} }}"
                   for _ in range(self.random.choice([1, 1, 1, 2])))
        return f"permit({principal}, {action}, resource) {' '.join(clauses)};"
