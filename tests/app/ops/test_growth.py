"""The doctor's forecast."""

import pytest

from wakeline.ops.growth import BYTES_PER_RUN, DAYS_MEASURED, forecast

MIB = 1 << 20
TEN_MIB_A_DAY = 10 * MIB * DAYS_MEASURED // BYTES_PER_RUN


@pytest.mark.parametrize(
    ("stored", "runs", "retention", "said", "is_soon"),
    [
        (84, TEN_MIB_A_DAY, 0, "page cache of 384 MiB in 30 days. It outgrows the disk in 500 days. Set", True),
        (84, TEN_MIB_A_DAY // 10, 0, "1.0 MiB a day. It outgrows its page cache of 384 MiB in 300 days", False),
        (84, TEN_MIB_A_DAY, 20, "up to about 199 MiB under graph.retention", False),
        (84, TEN_MIB_A_DAY, 90, "graph.retention. It outgrows its page cache of 384 MiB in 30 days. Set", True),
        (400, 0, 0, "0.0 MiB a day. It has outgrown its page cache of 384 MiB. Set", True),
        (1, 0, 0, "takes 1 MiB, and grows by 0.0 MiB a day", False),
    ],
)
def test_it_says_what_will_be_outgrown_and_when(stored, runs, retention, said, is_soon):
    found = forecast(stored * MIB, runs, 384 * MIB, 5000 * MIB, retention)
    assert said in found.text
    assert found.is_soon == is_soon


def test_it_looks_no_more_than_ten_years_ahead():
    assert forecast(MIB, 100, 384 * MIB, 5000 * MIB, 0).text == "the graph takes 1 MiB, and grows by 0.0 MiB a day"
