"""Talks to tests/programs/policy_driver: the real enforcer, on a clock that the test sets."""

import json
import subprocess

from support.harness import program

SECOND_NS = 10**9


class Refused(Exception):
    pass


class Driver:
    def __init__(self, log, **options):
        self.log = log
        self.options = options
        self.now_ns = 1000 * SECOND_NS
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen([program("policy_driver")], stdin=subprocess.PIPE,
                                            stdout=subprocess.PIPE, stderr=log, encoding="utf-8",
                                            **self.options)

    def crash(self):
        self.process.kill()
        self.process.communicate()
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate()
        assert self.process.returncode == 0, self.log.read_text()[-4000:]

    def ask(self, verb, **members):
        print(json.dumps({"do": verb, "now_ns": self.now_ns, **members}, default=str),
              file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline())
        if "error" in answer:
            raise Refused(answer["error"])
        return answer["text"]
