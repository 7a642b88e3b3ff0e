import os
import sys

import pytest

from support.network import CONTAINER_ETC

# A mistake in the keeper must reach nothing but the bystander, which handles no signal, so that
# any stays pending. It outlasts Box until the test's input ends.
BESIDE_A_BYSTANDER = [
    "sh", "-c", """setpriv --pdeathsig KILL env --block-signal sleep 601 <&- >&- 2>&- &
    "$@"; status=$?; $AFTERWARDS; exit $status""", "sh"]
APART = ["unshare", *([] if os.geteuid() == 0 else ["--map-current-user"]), "--pid", "--fork",
         "--kill-child", "--mount-proc"]
# A container is a PID namespace already. The shell need only adopt orphans, as its process 1 would.
AS_SUBREAPER = [sys.executable, "-ISc", """import ctypes, os, sys
ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)
os.execvp(sys.argv[1], sys.argv[1:])"""]


@pytest.fixture
def box(box):
    """On the traced back end, under a filter like Docker's, in a PID namespace of its own."""
    box.use_backend("traced-bare" if CONTAINER_ETC else "traced")
    box.launcher = [*(AS_SUBREAPER if CONTAINER_ETC else APART), *BESIDE_A_BYSTANDER]
    return box
