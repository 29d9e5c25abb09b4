"""When a table is late, by a declared schedule or by its learned rhythm."""

import random
from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest

from tests.domain.monitors.replay import backtest
from tests.domain.monitors.series import START, USUAL, at, days, hours, tuned, weekdays
from wakeline.domain.monitors.schedule import MINUTE
from wakeline.domain.monitors.table import TableMonitor, Update, accept, expected_at, observe, overdue
from wakeline.schemas.times import DAY, HOUR, to_micros


def silences(times, tuning=USUAL, schedule=""):
    """The updates after which the table was late."""
    return [finding.update_at for finding in backtest([Update(t, schedule=schedule) for t in times], tuning, 0)]


def watched(*updates, tuning=USUAL):
    state = TableMonitor()
    for update in updates:
        observe(state, update, tuning)
    return state


@pytest.mark.parametrize(
    ("schedule", "zone", "last", "deadline"),
    [
        ("0 2 * * *", "UTC", "2026-12-22 02:10", "2026-12-23 08:10"),
        ("0 2 * * *", "UTC", "2026-12-22 17:00", "2026-12-23 23:00"),
        ("0 2 * * * 30", "", "2026-12-22 02:10", "2026-12-23 08:10"),
        ("0 2 * * 1-5", "", "2026-12-18 02:10", "2026-12-21 08:10"),
        ("0 2 * * 1-5", "", "2026-12-18 01:55", "2026-12-21 08:00"),  # by hand, just before Friday's tick
        ("0 2 * * 1-5", "", "2026-12-20 15:00", "2026-12-22 08:00"),  # by hand, on Sunday
        ("0 9-17 * * *", "", "2026-12-22 16:05", "2026-12-22 17:35"),
        ("0 9-17 * * *", "", "2026-12-22 17:05", "2026-12-23 09:35"),
        ("@monthly", "", "2026-02-01 00:20", "2026-03-02 00:20"),
        ("0 6 * * *", "Europe/Paris", "2026-10-24 04:00", "2026-10-25 11:00"),
        ("0 6 * * *", "Europe/Paris", "2026-03-28 05:00", "2026-03-29 09:45"),
        ("30 2 * * *", "Europe/Paris", "2026-10-25 01:10", "2026-10-26 08:10"),  # in the repeated hour
        ("0 2 * * * | 0 14 * * *", "", "2026-12-22 02:10", "2026-12-22 17:10"),
        ("0 22-2 * * *", "", "2026-12-22 23:05", "2026-12-23 00:35"),
        ("0 0 * * SAT-SUN", "", "2026-12-20 00:05", "2026-12-26 06:05"),
        ("0 0 * * L5", "", "2026-11-27 00:05", "2026-12-26 00:05"),
        ("0 0 */2 * 1", "", "2026-12-15 00:05", "2026-12-17 12:05"),  # odd days, or Mondays
        ("0 2 * * *", "UTC-03:30", "2026-12-22 05:40", "2026-12-23 11:40"),
        ("3600s", "", "2026-12-22 17:05", "2026-12-22 18:35"),
    ],
)
def test_a_declared_schedule_sets_a_deadline_from_the_first_update(schedule, zone, last, deadline):
    finding = overdue(watched(Update(at(last), schedule=schedule, timezone=zone)), USUAL)
    assert (finding.at, finding.update_at, finding.learned) == (at(deadline), at(last), False)


@pytest.mark.parametrize("schedule", ["@once", "Dataset", "0s", "0 0 31 2 *", "61 * * * *", "9" * 400])
def test_a_schedule_that_cannot_be_read_is_none(schedule):
    assert overdue(watched(Update(START, schedule=schedule)), USUAL) is None


def test_a_late_update_gives_the_finding_that_was_foretold():
    state = watched(Update(START, schedule="@daily"))
    foretold = overdue(state, USUAL)
    assert expected_at(state, USUAL) == foretold.details["expected_at"] == START + DAY
    assert foretold.summary == (
        "An update was expected at 2026-01-06 00:00 UTC, going by its schedule (@daily, UTC), "
        "but by 2026-01-06 06:00 UTC there had been none since 2026-01-05 00:00 UTC."
    )
    assert observe(state, Update(START + 2 * DAY), USUAL) == [foretold]


def test_a_setting_outranks_the_dag():
    state = watched(Update(START, schedule="@daily"))
    assert overdue(state, tuned(schedule="6h", grace="10m")).at == START + 6 * HOUR + 10 * MINUTE
    assert overdue(state, tuned(sensitivity="off")) is None


def test_another_writer_counts_as_an_update_and_ends_the_schedule_only_by_taking_over():
    state = watched(Update(START, schedule="@daily"), Update(START + 12 * HOUR))
    assert expected_at(state, USUAL) == START + 36 * HOUR
    assert observe(state, Update(START + 36 * HOUR), USUAL) == []
    assert expected_at(state, USUAL) is None


def test_backfills_and_old_updates_change_nothing():
    first = Update(START, 5, "@daily")
    assert watched(first, Update(START, 0), Update(START - 1), Update(START + DAY, 0, backfill=True)) == watched(first)


RHYTHMS = {
    "every 15 minutes": [START + n * 15 * MINUTE for n in range(96 * 24)],
    "hourly": hours(24 * 40),
    "office hours": [day + hour * HOUR for day in weekdays(70) for hour in range(9, 18)],
    "twice a day": [day + hour * HOUR for day in days(70) for hour in (6, 15)],
    "daily": days(70),
    "weekdays": weekdays(70),
    "every three days": days(120)[::3],
    "weekly": days(210)[::7],
    "monthly": [at(f"{year}-{month:02}-01") for year in (2026, 2027) for month in range(1, 13)],
}


@pytest.mark.parametrize("rhythm", RHYTHMS)
def test_a_rhythm_is_learned_and_only_the_outage_is_reported(rhythm):
    rng = random.Random(1)
    times = [t + rng.randrange(5 * MINUTE) for t in RHYTHMS[rhythm]]
    cut = len(times) * 2 // 3
    assert silences(times[:cut] + times[cut + 3 :]) == [times[cut - 1]]


def test_a_missed_daily_load_is_told_within_hours_and_does_not_hide_the_next():
    times = [t for n, t in enumerate(days(60)) if n not in (40, 47)]
    findings = backtest(map(Update, times), USUAL, until=START + 61 * DAY)
    assert [(f.at, f.learned) for f in findings] == [(START + n * DAY + 6 * HOUR, True) for n in (40, 47, 60)]


def test_a_table_with_no_clock_is_late_only_after_a_long_silence():
    rng, times = random.Random(1), [START]
    for n in range(1500):
        times.append(times[-1] + round(4 * HOUR * (20 if n == 1000 else rng.expovariate(1))))
    found = silences(times)
    assert times[1000] in found
    assert len(found) <= 6


@pytest.mark.parametrize("every", [1, 3, 7])
def test_one_missed_load_is_found_where_each_load_writes_several_times(every):
    loads = days(40 * every)[::every]
    del loads[30]
    assert silences([t + n * MINUTE for t in loads for n in range(5)]) == [loads[29] + 4 * MINUTE]


def test_a_burst_of_reruns_teaches_nothing():
    assert silences(sorted(days(60) + [START + 30 * DAY + n * 5 * MINUTE for n in range(1, 41)])) == []


def test_a_lasting_change_of_rhythm_is_learned():
    assert 1 <= len(silences(days(60) + days(300)[63::7])) <= 4


def test_a_holiday_excuses_a_learned_rhythm_but_not_a_declared_schedule():
    holiday, times = tuned(holidays=(date(2026, 2, 13),)), [t for t in weekdays(70) if t != at("2026-02-13")]
    assert silences(times, holiday) == []
    assert silences(times) == silences(times, holiday, "0 0 * * 1-5") == [at("2026-02-12")]
    assert silences([t for t in times if t != at("2026-02-16")], holiday) == [at("2026-02-12")]


def test_office_hours_follow_the_clocks_of_the_tables_zone():
    zone, first = ZoneInfo("Europe/Paris"), date(2026, 2, 2).toordinal()
    dates = (date.fromordinal(first + n) for n in range(84) if n % 7 < 5)
    times = [to_micros(datetime(d.year, d.month, d.day, hour, tzinfo=zone)) for d in dates for hour in range(9, 18)]
    assert silences(times, tuned(timezone="Europe/Paris")) == []


@pytest.mark.parametrize(("schedule", "due_again"), [("@daily", True), ("", False)])
def test_an_accepted_silence_has_no_deadline(schedule, due_again):
    state = watched(*(Update(t, schedule=schedule) for t in days(30)))
    accept(state)
    assert overdue(state, USUAL) is None
    assert observe(state, Update(START + 40 * DAY, schedule=schedule), USUAL) == []
    assert bool(overdue(state, USUAL)) == due_again
