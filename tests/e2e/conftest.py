import contextlib
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.differences import DIFFERENCES
from support.harness import IS_TRACED, Box, wait_until
from support.network import PERMIT_NETWORK, Certificates, Network
from support.probe import Site


def pytest_configure():
    """Under nohup or `&`, programs would inherit ignored signals. They do not inherit a handler."""
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    for name in "SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGTSTP", "SIGTTIN", "SIGTTOU":
        if signal.getsignal(signal.Signals[name]) == signal.SIG_IGN:
            signal.signal(signal.Signals[name], lambda *_: None)


def pytest_collection_modifyitems(items):
    for item in items if IS_TRACED else ():
        for difference, names in DIFFERENCES.items():
            if {item.originalname, item.path.name} & set(names.split()):
                item.add_marker(pytest.mark.skip(reason=f"the traced back end: {difference}"))


def scratch_directory(parent):
    root = Path(tempfile.mkdtemp(prefix="box-", dir=parent)).resolve()
    yield root
    # A box whose terminal has hung up may still be removing files of its own.
    wait_until(lambda: not subprocess.run(["sh", "-c", 'chmod -R u+rwX "$0"; rm -rf "$0"', root])
               .returncode)


@pytest.fixture
def scratch():
    """Outside /tmp, where a sandbox has a private tree of its own."""
    yield from scratch_directory("/var/tmp")


@pytest.fixture
def box(scratch):
    with contextlib.closing(Box(scratch)) as made:
        yield made


@pytest.fixture
def any_box(box):
    """Runs any program. Its policy opens the project and the agent's home, and no other file."""
    home = box.home / "agent"
    home.mkdir()
    box.agent["env"] = {"HOME": home}
    box.config["shell"] = {"programs": "any"}
    box.policy = """
        permit(principal, action in [Box::Action::"shell:exec", Box::Action::"shell:spawn"],
            resource);
        permit(principal, action in [Box::Action::"fs:read", Box::Action::"fs:write",
            Box::Action::"fs:delete", Box::Action::"fs:move"], resource)
        when { context.input.path == "~/project" || context.input.path like "~/project/*" ||
               context.input.path == "~/agent" || context.input.path like "~/agent/*" };
    """
    return box


@pytest.fixture(params=["/var/tmp", "/tmp"])
def box_anywhere(request):
    """Also beneath /tmp, where the kernel alone cannot enforce the lists."""
    for root in scratch_directory(request.param):
        with contextlib.closing(Box(root)) as made:
            yield made


@pytest.fixture(scope="session")
def certificates():
    for folder in scratch_directory("/var/tmp"):
        yield Certificates(folder)


@pytest.fixture
def network(scratch, certificates):
    made = Network(scratch, certificates)
    yield made
    made.close()


@pytest.fixture
def site(box, request):
    """For the tests that `probe.in_roles` marks."""
    role, landlock_abi = request.param
    if landlock_abi:
        box.environment["BOX_LANDLOCK_ABI"] = landlock_abi
    return Site(box, role)


@pytest.fixture
def attached(box, network):
    network.attach(box)


@pytest.fixture
def online(box, attached):
    box.policy = PERMIT_NETWORK
