import pytest

from support.labeller import EMBEDDER, Labeller


@pytest.fixture
def labeller(work, mock, install):
    install("corner", EMBEDDER)
    return Labeller(work, mock)
