from tests.graphs import lab  # noqa: F401
