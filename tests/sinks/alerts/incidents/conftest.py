import pytest

from tests.sinks.alerts.incidents.story import Story


@pytest.fixture
def story(lab, monkeypatch):
    return Story(lab, monkeypatch)
