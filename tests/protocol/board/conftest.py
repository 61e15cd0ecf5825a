import pytest
from signers import Signers, Subject


@pytest.fixture
def signers():
    return Signers()


@pytest.fixture
def subject(signers):
    return Subject(signers)
