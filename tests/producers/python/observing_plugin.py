"""A pytest plugin that observes each test as if it were a task. test_libraries.py gives it to pandas' own tests."""

import pytest

from wakeline.producers.python import observer


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    observer.start()
    try:
        return (yield)
    finally:
        observer.stop()
