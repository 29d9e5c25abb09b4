import pytest
from hypothesis import given
from hypothesis import strategies as st

from wakeline.producers.keys import message_key

JOB = {"namespace": "n", "name": "job"}


@pytest.mark.parametrize(
    ("event", "key"),
    [
        ({"run": {"facets": None}, "job": JOB}, "run:n/job"),
        ({"run": {"facets": {"parent": {"job": "text"}}}, "job": JOB}, "run:n/job"),
        ({"run": None, "job": JOB}, "job:n/job"),
        ({"job": {"namespace": "n", "name": "\ud800"}}, "job:n/?"),
        ({"job": {"namespace": 1, "name": "job"}}, None),
        ({}, None),
    ],
)
def test_an_odd_event_gets_the_best_key_that_it_has(event, key):
    assert message_key(event) == key


words = st.sampled_from(["run", "job", "dataset", "facets", "parent", "root", "namespace", "name"])


@given(
    st.recursive(st.none() | st.integers() | st.text(), lambda inner: st.lists(inner) | st.dictionaries(words, inner))
)
def test_any_json_has_a_key_or_none(value):
    key = message_key(value)
    assert key is None or key.startswith(("run:", "job:", "dataset:"))
