"""Makes default denials wait for the test, through a copy of `box` that has an approver."""

import socket

from support.harness import BUILD


class Approver:
    """In a `with` block, `box` asks about each default denial whose action or text has `takes`."""

    def __init__(self, box, takes):
        path = str(box.root / "approver")
        self.listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.listener.bind(path)
        self.listener.listen()
        self.listener.settimeout(20)
        self.connection = None
        box.environment.update(APPROVER_SOCKET=path, APPROVER_TAKES=takes)
        box.launcher = [*box.launcher, "/bin/sh", "-c", 'shift; exec "$0" "$@"',
                        BUILD / "box-with-approver"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.connection:
            self.connection.close()
        self.listener.close()

    def question(self):
        """Waits for the next pending decision, and returns its id, action and denial text."""
        if not self.connection:
            self.connection = self.listener.accept()[0]
            self.connection.settimeout(20)
        number, action, denial = self.connection.recv(1 << 16).decode().rstrip().split(" ", 2)
        return int(number), action, denial

    def answer(self, number, permit):
        self.connection.send(f"{number} {'permit' if permit else 'deny'}\n".encode())
