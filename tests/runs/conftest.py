import pytest

from tests.runs.support import Watched, optimize, search_of


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    """The search and the requests of a run that nothing disturbs, by the further lines of its `[optimize]`."""
    runs = {}

    def run(lines=""):
        if lines not in runs:
            with Watched().start() as endpoint:
                result = optimize(endpoint.project(tmp_path_factory.mktemp("unbroken"), lines))
                endpoint.shutdown()
            assert len(result["candidates"]) > 1
            runs[lines] = search_of(result), endpoint.requests
        return runs[lines]

    return run
