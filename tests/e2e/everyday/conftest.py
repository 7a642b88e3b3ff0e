import pytest

from support.everyday import Everyday


@pytest.fixture
def everyday(box, network):
    return Everyday(box, network)
