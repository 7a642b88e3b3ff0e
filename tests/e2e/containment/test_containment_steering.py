"""Nothing inside a box can answer a question, add a permit or reload the policy."""

import os
import socket
import struct

from support.harness import PERMIT_ALL
from support.live_box import live
from support.probe import AT_FDCWD, failed, in_every_role, unconfined
from support.watcher import steer

DONE, REFUSED, RELOAD = 1, 2, 4


def connects(probe, path):
    address = struct.pack("H", socket.AF_UNIX) + os.fsencode(path)
    fd = probe.socket(socket.AF_UNIX, socket.SOCK_STREAM, 0)
    return probe.connect(fd, address, len(address)) == 0


@in_every_role
def test_the_operators_socket_its_key_and_the_policy_are_out_of_reach(site):
    box = site.box
    private = box.box_dir / "private"
    with site.probe() as probe, unconfined() as twin:
        # Its own name is in no view. These are the same socket and a reloaded policy, in a grant.
        os.link(private / "operator.sock", site.open / "socket")
        assert steer(box, "allow", "a.test").returncode == 0
        assert probe.symlinkat(private / "operator.sock", AT_FDCWD, "/tmp/link") in (0, "EACCES")
        for path in private / "operator.sock", site.open / "socket", "/tmp/link":
            assert not connects(probe, path), path
        assert connects(twin, site.open / "socket")
        for path in private / ".lock", box.policy_file:
            assert failed(probe.open(path, os.O_WRONLY))
            assert not failed(twin.open(path, os.O_WRONLY))


def test_an_order_needs_the_key_as_well_as_the_socket(box):
    def reply_to_reload(*keys):
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(private / "operator.sock"))
            socket.send_fds(client, [struct.pack("IIqq", RELOAD, 16, 1, 0)], keys)
            for key in keys:
                os.close(key)
            return struct.unpack("I", client.recv(4))[0]

    private = box.box_dir / "private"
    box.policy = PERMIT_ALL
    with live(box):
        assert reply_to_reload() == REFUSED
        assert reply_to_reload(os.open(private / ".lock", os.O_RDONLY)) == REFUSED
        assert reply_to_reload(os.open(box.policy_file, os.O_WRONLY)) == REFUSED
        assert reply_to_reload(os.open(private / ".lock", os.O_WRONLY)) == DONE
