import pytest

from tests.editors.routing import routing_endpoint


@pytest.fixture(scope="session")
def routing():
    with routing_endpoint() as endpoint:
        yield endpoint
