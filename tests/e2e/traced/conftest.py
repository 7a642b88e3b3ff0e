import os

import pytest

# A mistake in the keeper must reach nothing but the bystander, which is process 2 and handles no
# signal, so that any stays pending. It outlasts Box until the test's input ends.
APART = ["unshare", *([] if os.geteuid() == 0 else ["--map-current-user"]), "--pid", "--fork",
         "--kill-child", "--mount-proc", "sh", "-c",
         'env --block-signal sleep 600 <&- >&- 2>&- & "$@"; status=$?; $AFTERWARDS; exit $status',
         "sh"]


@pytest.fixture
def box(box):
    """On the traced back end, under a filter like Docker's, in a PID namespace of its own."""
    box.use_backend("traced")
    box.launcher = APART
    return box
