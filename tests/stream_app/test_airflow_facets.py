import pytest

from wakeline.stream_app.extract.airflow import schedule_of

INNER = {
    "timetable": {"__type": "CronTriggerTimetable", "__var": {"expression": "0 2 * * *", "timezone": "Asia/Tokyo"}}
}


@pytest.mark.parametrize(
    ("timetable", "summary", "schedule"),
    [
        (INNER, "Asset or 0 2 * * *", ("0 2 * * *", "Asia/Tokyo")),
        (INNER, "Asset and 0 2 * * *", ("", "")),
        ({"expressions": ["0 2 * * *", "0 14 * * 1"], "timezone": "UTC"}, "", ("0 14 * * 1 | 0 2 * * *", "UTC")),
        ({"expression": "@daily", "timezone": -12_600}, "", ("@daily", "UTC-03:30")),
        ({"delta": {"months": 1, "hours": 1}}, "", ("2682000s", "")),
        ({"delta": 3600.0}, "", ("3600s", "")),
    ],
)
def test_each_timetable_that_goes_by_the_clock_is_a_schedule(timetable, summary, schedule):
    assert schedule_of({"timetable": timetable, "timetable_summary": summary}) == schedule
