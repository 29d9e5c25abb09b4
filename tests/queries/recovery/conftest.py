import pytest

from tests.sinks.alerts.incidents.story import Story


@pytest.fixture
def story(lab, monkeypatch):
    played = Story(lab, monkeypatch)
    played.searches = True
    return played
