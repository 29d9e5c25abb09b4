"""Serves the panel beside a job."""

from typing import Any

from wakeline.api.page.parameters import Before
from wakeline.api.page.readers import labels_of
from wakeline.api.router import Router
from wakeline.api.statements import ask
from wakeline.domain.lineage.current import last_time
from wakeline.domain.sql import mask_literals
from wakeline.queries.latest_runs import latest_runs
from wakeline.queries.lineage.as_of import Period
from wakeline.queries.names import find, names_of
from wakeline.queries.sql.run_code import sql_of
from wakeline.queries.sql.run_sql import RunSqlResolver
from wakeline.queries.store.database import Transaction
from wakeline.queries.store.states import States
from wakeline.schemas.times import to_datetime

router = Router(prefix="/page", include_in_schema=False)


@router.reading("/job")
def job_panel(tx: Transaction, before: Before, namespace: str, name: str) -> Any:
    job = find(tx, "Job", name, namespace)[0]
    period = Period(States(tx), before)
    panel = ask(tx, "job_panel", id=job, is_now=period.is_now, before=before)
    uses = [use for use in panel.pop("uses") if period.has_use(*use)]
    names = names_of(tx, (dataset for _, dataset, _, _ in uses))
    return panel | {
        "type": labels_of(tx, [job]).get(job),
        "reads": sorted({names[dataset] for _, dataset, _, reading in uses if reading}),
        "writes": sorted({names[dataset] for _, dataset, _, reading in uses if not reading}),
        "ends": [run["_ended"] // 1000 for run in latest_runs(tx, [job], 200).get(job, ()) if "_ended" in run],
        "understood": _understood(
            period.states, [run["id"] for run in latest_runs(tx, [job], 10, before).get(job, ())]
        ),
    }


def _understood(states: States, runs: list[str]) -> dict[str, Any] | None:
    """What the SQL or Python of the first of these runs that has any was understood to read and need."""
    for run in (states.runs[run] for run in runs):
        if resolved := RunSqlResolver(states).resolve(run):
            usage, sql = resolved.lineage.usage, sql_of(states, run.facts)
            read = {*usage.reads, *(need.dataset for need in usage.needs)}
            places = {(place.dataset, place.column): place.at for place in usage.places}
            tables = [
                {
                    "dataset": name,
                    "needs": [[n.column, places.get((dataset, n.column))] for n in usage.needs if n.dataset == dataset],
                    "star": any(copy.dataset == dataset for copy in usage.copies),
                }
                for dataset, name in sorted(names_of(states.tx, read).items(), key=lambda pair: pair[1])
            ]
            return {
                "at": to_datetime(last_time(run.facts)),
                "python": bool(run.facts.python),
                "text": sql and mask_literals(sql.text, sql.dialect, numbers=True),
                "tables": tables,
                "problems": sorted({*usage.problems, *(doubt.reason for doubt in usage.doubts)}),
            }
    return None
