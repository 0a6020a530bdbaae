import pytest

from tests.support.desk import Desk


@pytest.fixture
def desk(tmp_path, serve):
    return serve(Desk(tmp_path))
