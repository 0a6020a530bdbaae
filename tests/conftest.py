import gc

import pytest

from tests.support import fork_server
from tests.support.bench import Bench
from tests.support.simulated_model import WORLDS, Endpoint, World


def pytest_addoption(parser):
    parser.addoption("--cold", action="store_true", help="start every process afresh, without the fork servers")


def pytest_configure(config):
    # With LiteLLM and torch imported, each full collection has a million objects to visit.
    gc.set_threshold(50_000, 20, 100)
    config.addinivalue_line("markers", "cold: starts its processes afresh, without the fork servers")
    if hasattr(config, "workerinput"):
        return  # A worker of pytest-xdist inherits all of this.
    patch = pytest.MonkeyPatch()
    config.add_cleanup(patch.undo)
    # Each process would otherwise compile the package again.
    patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    if fork_server.AVAILABLE and not config.getoption("--cold"):
        config.add_cleanup(fork_server.start_servers(patch).close)


@pytest.fixture(autouse=True)
def cold_where_marked(request, monkeypatch):
    if request.node.get_closest_marker("cold"):
        monkeypatch.delenv(fork_server.SOCKETS, raising=False)


@pytest.fixture
def serve():
    """Start simulated endpoints on loopback, and stop them when the test ends."""
    started = []

    def start(endpoint):
        # `shutdown` waits for the next poll, which by default is up to half a second away.
        endpoint.serve_forever = lambda *_: type(endpoint).serve_forever(endpoint, poll_interval=0.01)
        started.append(endpoint.start())
        return endpoint

    yield start
    for endpoint in started:
        endpoint.shutdown()
        endpoint.server_close()


@pytest.fixture
def endpoint(serve):
    return serve(Endpoint(World(WORLDS["small"], seed=0)))


@pytest.fixture
def bench(tmp_path, serve):
    return serve(Bench(tmp_path))
