"""Says what the monitors would have said over a table's recorded history."""

from __future__ import annotations

from msgspec.structs import replace

from wakeline.domain.monitors.settings import MonitorSettings
from wakeline.queries.monitors.findings import next_deadline, take, tuning_of
from wakeline.queries.monitors.store import Monitor
from wakeline.queries.monitors.updates import recorded_updates, tables_of
from wakeline.queries.results import Backtest, BacktestFinding
from wakeline.queries.store.states import States
from wakeline.schemas.times import NEVER, now, to_datetime

MOST_UPDATES = 50_000


def backtest(states: States, dataset: str, settings: MonitorSettings) -> Backtest:
    table = tables_of(states, [dataset])[dataset]
    updates = recorded_updates(states, {table: NEVER}, MOST_UPDATES)[table.monitor]
    monitor = Monitor(dataset)
    findings = [
        replace(finding, summary=f"Version {written.version} {finding.summary}.") if finding.rule else finding
        for finding, written in take(states, monitor, updates, settings)
    ]
    late = next_deadline(states, monitor, tuning_of(states, monitor, settings), now())
    if late and late.at <= now() and monitor.is_in_use(states):
        findings.append(late)
    return Backtest(
        tuple(
            BacktestFinding(f.monitor, to_datetime(f.at), to_datetime(f.update_at), f.summary, f.learned)
            for f in findings
        ),
        sum(written.is_update for written in updates),
        sum(written.update.rows is not None for written in updates),
        len(updates) < MOST_UPDATES,
        sum(bool(written.commit and written.commit.statistics) for written in updates),
    )
