"""Gets ids, settings and redaction from Airflow's OpenLineage provider, whichever version is installed."""

from __future__ import annotations

import inspect
import logging
import os
import pkgutil
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from datetime import datetime, timezone
from functools import cache, wraps
from typing import Any

from airflow.configuration import conf
from airflow.providers.openlineage.plugins.adapter import OpenLineageAdapter
from airflow.providers.openlineage.plugins.openlineage import OpenLineageProviderPlugin
from airflow.providers.openlineage.utils import utils
from openlineage.client.client import OpenLineageClient
from openlineage.client.transport import Transport

from wakeline.producers.airflow.datasets import DeclaredDataset
from wakeline.producers.airflow.hook_lineage import hook_statements
from wakeline.producers.airflow.row_counts import rows_loaded
from wakeline.producers.airflow.task_run import logging_errors
from wakeline.producers.commit_request import CommitRequest
from wakeline.producers.facets import PRODUCER, custom_facet, row_count, storage
from wakeline.producers.python.events import PARENT_VARIABLE, SPOOL_VARIABLE, TaskReport, client_event, run_event
from wakeline.producers.transport import KafkaConfig, KafkaTransport, request_commits, spool_of
from wakeline.schemas.times import now

log = logging.getLogger(__name__)

_OUR_TYPES = ("wakeline.producers.KafkaTransport", "wakeline.producers.transport.KafkaTransport")


def _find(*names: str) -> Any:
    """Import the first of these names that is installed, or return None."""
    for name in names:
        with suppress(ImportError, AttributeError):
            return pkgutil.resolve_name(name)
    return None


_events = _find("openlineage.client.event_v2:", "openlineage.client.run:")
_namespace = _find("airflow.providers.openlineage.conf:namespace")
_policy = _find("airflow.providers.openlineage.utils.emission_policy:resolve_task_emission_policy")


class _Placeholder(Transport):
    """Lets a client read its configuration without building the transport that it names."""

    kind = "wakeline-listener"


class ProviderRun:
    """Sends events under the job name and run id that the provider gives a running task."""

    def __init__(self, task_instance: Any, adapters: list[tuple[Any, KafkaTransport]]) -> None:
        self._adapters = adapters
        ids = adapters[0][0]
        dag_id = task_instance.dag_id
        dag_run = getattr(task_instance, "dag_run", None) or task_instance.get_template_context()["dag_run"]
        date = dag_run.logical_date or dag_run.run_after
        # The provider has changed what goes into its ids several times, so offer it all that it has ever asked for.
        known = {
            "dag_id": dag_id,
            "dag_run_id": dag_run.run_id,
            "task_id": task_instance.task_id,
            "logical_date": date,
            "execution_date": date,
            "clear_number": getattr(dag_run, "clear_number", 0),
            "try_number": task_instance.try_number,
            "map_index": task_instance.map_index,
        }
        self.run_id: str = _call(ids.build_task_instance_run_id, known)
        namespace = _namespace() if _namespace else _old_namespace()
        self._job = (namespace, f"{dag_id}.{task_instance.task_id}")
        self._parent = _parent(_call(ids.build_dag_run_id, known), namespace, dag_id, dag_run.conf)
        os.environ[PARENT_VARIABLE] = "/".join((*self._job, self.run_id))
        os.environ[SPOOL_VARIABLE] = str(spool_of(adapters[0][1]))

    def emit(
        self, event_type: str, reads: list[DeclaredDataset], writes: list[DeclaredDataset], facets: dict[str, Any]
    ) -> None:
        for adapter, _ in self._adapters:
            event = _events.RunEvent(
                eventType=_events.RunState(event_type),
                eventTime=datetime.now(timezone.utc).isoformat(),
                run=_events.Run(self.run_id, self._parent | facets),
                job=_events.Job(*self._job),
                producer=PRODUCER,
                inputs=[_events.InputDataset(d.namespace, d.name, facets=storage(d.is_delta)) for d in reads],
                outputs=[_output(d, storage(d.is_delta), d.rows) for d in writes],
            )
            adapter.emit(event)

    def emit_observed(self, report: TaskReport) -> None:
        """Past the adapter, which blanks any word that is also a password, such as `postgres`. This holds none."""
        event = run_event("OTHER", now(), self.run_id, self._parent, *self._job, report)
        for adapter, _ in self._adapters:
            adapter.get_or_create_openlineage_client().emit(client_event(event))

    def request(self, request: CommitRequest) -> None:
        for _, transport in self._adapters:
            try:
                request_commits(transport, request.encode())
            except OSError as error:
                log.error("The spool is unusable, so run `wakeline delta scan %s`: %s", request.location, error)

    def close(self) -> None:
        for _, transport in self._adapters:
            transport.close()


def open_run(task_instance: Any) -> ProviderRun | None:
    """Return None if the provider doesn't report this task, or doesn't use wakeline's transport."""
    if not OpenLineageProviderPlugin.listeners or not _is_reported(task_instance):
        return None
    # We build clients of our own, and never another kind of transport. The provider's forks would inherit such a
    # transport without its threads, and a listener must not wait on the network.
    config = OpenLineageAdapter().get_openlineage_config() or {}
    client = _call(OpenLineageClient, {"transport": _Placeholder(), "config": config})
    merged = client.config.get("transport") if isinstance(client.config, dict) else client.config.transport
    configured = list(_leaves(config if "type" in config else merged or {}))
    ours = [KafkaTransport(KafkaConfig(each)) for each in configured if each.get("type") in _OUR_TYPES]
    if not ours:
        log.info("wakeline's listener adds no lineage, since the OpenLineage transport is not %s", _OUR_TYPES[0])
        return None
    if conf.getboolean("openlineage", "spark_inject_transport_info", fallback=False):
        log.warning(
            "[openlineage] spark_inject_transport_info is on, but Spark can't be handed wakeline's transport: "
            "set spark.openlineage.transport.* in the Spark job"
        )
    _count_rows_in_events()
    return ProviderRun(task_instance, [(_adapter(client, each), each) for each in ours])


def runtime_outlets(task_instance: Any) -> list[object]:
    """The assets that the task attached to its aliases as it ran."""
    attached = getattr(utils, "get_runtime_outlet_assets", None)
    return [asset for asset, _alias in attached(task_instance)] if attached else []


@cache
def _count_rows_in_events() -> None:
    """Have the provider's own events carry the hooks' row counts. It has no extension point for that.

    Only those events have the tables' full names: to work them out here would take queries, and slow the task.
    """
    emit = OpenLineageAdapter.emit

    @wraps(emit)
    def emit_with_counts(adapter: Any, event: Any) -> Any:
        with logging_errors("count of rows"):
            _add_row_counts(event)
        return emit(adapter, event)

    OpenLineageAdapter.emit = emit_with_counts


def _add_row_counts(event: Any) -> None:
    if getattr(event.eventType, "value", None) != "COMPLETE" or not event.outputs:
        return
    query = re.search(r"\.query\.(\d+)$", event.job.name)
    names = [(output.namespace, output.name) for output in event.outputs]
    counts = rows_loaded(hook_statements(), names, int(query[1]) if query else None)
    event.outputs = [
        output if rows is None or getattr(output, "outputFacets", None) else _output(output, output.facets, rows)
        for output, rows in zip(event.outputs, counts, strict=True)
    ]


def _output(dataset: Any, facets: dict[str, Any], rows: int | None) -> Any:
    return _events.OutputDataset(dataset.namespace, dataset.name, facets=facets, outputFacets=row_count("Output", rows))


def _is_reported(task_instance: Any) -> bool:
    task = task_instance.task
    if _policy:
        return bool(_policy(operator=task, dag_id=task_instance.dag_id, task_id=task_instance.task_id).emit)
    disabled = getattr(utils, "is_operator_disabled", lambda _task: False)
    selected = getattr(utils, "is_selective_lineage_enabled", lambda _task: True)
    return bool(selected(task) and not disabled(task))


def _adapter(client: Any, transport: KafkaTransport) -> Any:
    """Going through the provider's adapter and the client gives our events the same masking, filters and tags."""
    client = copy(client)
    client.transport = transport
    return OpenLineageAdapter(client)


def _leaves(transport: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if transport.get("type") != "composite":
        yield transport
        return
    children = transport.get("transports") or []
    for child in children.values() if isinstance(children, dict) else children:
        yield from _leaves(child or {})


def _call(function: Callable[..., Any], known: dict[str, object]) -> Any:
    """Call a function with those of the arguments that this version of it takes."""
    return function(**{name: known[name] for name in inspect.signature(function).parameters if name in known})


def _parent(run_id: str, namespace: str, dag_id: str, dag_run_conf: object) -> dict[str, Any]:
    if build := getattr(utils, "get_task_parent_run_facet", None):
        return dict(_call(build, {"parent_run_id": run_id, "parent_job_name": dag_id, "dr_conf": dag_run_conf}))
    return {"parent": custom_facet(run={"runId": run_id}, job={"namespace": namespace, "name": dag_id})}


def _old_namespace() -> str:
    return str(conf.get("openlineage", "namespace", fallback=os.environ.get("OPENLINEAGE_NAMESPACE", "default")))
