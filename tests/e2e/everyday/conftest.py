import pytest

pytest.register_assert_rewrite("support.everyday")
from support.everyday import Everyday  # noqa: E402


@pytest.fixture
def everyday(box, network):
    return Everyday(box, network)
