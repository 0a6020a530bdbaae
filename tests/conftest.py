import pytest

from tests.support.simulated_model import WORLDS, Endpoint, World


@pytest.fixture
def serve():
    """Start simulated endpoints on loopback, and stop them when the test ends."""
    started = []

    def start(endpoint):
        started.append(endpoint.start())
        return endpoint

    yield start
    for endpoint in started:
        endpoint.shutdown()
        endpoint.server_close()


@pytest.fixture
def endpoint(serve):
    return serve(Endpoint(World(WORLDS["small"], seed=0)))
