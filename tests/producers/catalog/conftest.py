import secrets

import pytest


@pytest.fixture
def database():
    """A name that no other test gives to a database."""
    return f"shop_{secrets.token_hex(3)}"
