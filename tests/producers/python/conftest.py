import pytest

from tests.producers.python.shop import make_shop


@pytest.fixture(scope="module")
def whole_shop(tmp_path_factory, postgres_server):
    return make_shop(tmp_path_factory.mktemp("shop"), postgres_server, None)


@pytest.fixture
def shop(whole_shop, tmp_path):
    return whole_shop.writing_to(tmp_path)
