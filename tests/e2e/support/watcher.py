"""Answers a running box's questions through `box watch --json`."""

import contextlib
import json
import queue
import subprocess
import threading

from support.harness import PATIENCE, assert_sanitizers_are_quiet


class Watcher:
    def __init__(self, process):
        self.process = process
        self.seen = []
        self.unread = queue.Queue()
        threading.Thread(target=self.read_all, daemon=True).start()
        self.next("watching")

    def read_all(self):
        for line in self.process.stdout:
            self.unread.put(json.loads(line))
        self.unread.put(None)

    def next(self, kind, seconds=30, **members):
        """Waits for the next such event, and passes over the others."""
        while event := self.unread.get(timeout=seconds):
            self.seen.append(event)
            if event["event"] == kind and members.items() <= event.items():
                return event
        raise AssertionError(self.process.stderr.read() or self.seen)

    def question(self):
        return self.next("question")

    def say(self, line):
        print(line, file=self.process.stdin, flush=True)

    def answer(self, question, answer):
        self.say(f"{question['id']} {answer}")

    def answer_next(self, answer):
        question = self.question()
        self.answer(question, answer)
        return question

    def questions(self):
        """All that it was asked, once it has ended."""
        while event := self.unread.get(timeout=30 * PATIENCE):
            self.seen.append(event)
        return [event for event in self.seen if event["event"] == "question"]


@contextlib.contextmanager
def watching(box, *options):
    """The box must be running. Afterwards the result has `asked`, the resource of each question."""
    process = box.start_verb("watch", "--config", box.config_file, "--json", *options,
                             stdin=subprocess.PIPE)
    try:
        watcher = Watcher(process)
        yield watcher
    finally:
        process.kill()
        process.wait()
    watcher.asked = [question["resource"] for question in watcher.questions()]
    assert_sanitizers_are_quiet(process.stderr.read())


def steer(box, verb, *words, **options):
    return box.verb(verb, "--config", box.config_file, *words, **options)


def in_background(shell, script):
    """Has a live box start a command. The function that it returns waits for the output."""
    name = "/tmp/job" + shell.do("echo $$-$((jobs_started += 1))")[1]
    shell.do(f"bash -c '{script}' >{name} 2>&1 </dev/null &")
    job = shell.do("echo $!")[1]
    return lambda: shell.do(f'wait {job}; (s=$?; while read -r l || [ "$l" ]; do echo "$l"; l=; '
                            f"done <{name}; exit $s)")


# Sends a line that is not HTTP to a test server, and succeeds if the server complains of it.
SPEAK_PLAIN_TCP = "exec 3<>/dev/tcp/api.test/5432; echo hello >&3; grep -q syntax <&3"
