import pytest


@pytest.fixture
def name(api):
    return api.model
