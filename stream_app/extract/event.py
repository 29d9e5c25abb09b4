"""Turns one OpenLineage event into facts and schema observations."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from cachetools import RRCache
from msgspec import msgpack, structs
from xxhash import xxh3_128_digest

from wakeline.domain.names.patterns import matches
from wakeline.domain.producer_profiles import ProducerProfile, profile_of
from wakeline.domain.result_cache import recall
from wakeline.schemas import limits
from wakeline.schemas.events import Json
from wakeline.schemas.facts import Access, DatasetFacts, Text, merge, order_key
from wakeline.stream_app.extract.access import DatasetEntry, EventContext
from wakeline.stream_app.extract.column_lineage import ParsedLineage, explicit_references, parse_lineage, united
from wakeline.stream_app.extract.dataset import EventDatasets, ParsedDataset
from wakeline.stream_app.extract.dbt import model_owners
from wakeline.stream_app.extract.dbt_notes import imported_notes
from wakeline.stream_app.extract.extracted import Extracted
from wakeline.stream_app.extract.facets import EMPTY, get_dict, get_dicts, get_facet, get_str, get_text
from wakeline.stream_app.extract.job import ParsedJob
from wakeline.stream_app.extract.naming import Namer
from wakeline.stream_app.extract.parser import EventParser, ParsedEvent, Part
from wakeline.stream_app.extract.python_steps import corrected_by_steps
from wakeline.stream_app.extract.run import dag_file, derivation, read_ancestry, read_run, run_id_of, with_id
from wakeline.stream_app.extract.sql import corrected_by_sql
from wakeline.stream_app.extract.statements import credit_to_parent
from wakeline.stream_app.settings import Rules

_CACHE_BYTES, _DATASET_BYTES = 48 << 20, 300


class EventExtractor:
    def __init__(self, rules: Rules) -> None:
        self.namer = Namer(rules)
        self.parser = EventParser(self.namer)
        self._known: RRCache[bytes, EventDatasets] = RRCache(_CACHE_BYTES, getsizeof=_size_of)
        self._trust = rules.stream.trust

    def extract(self, event: ParsedEvent) -> Extracted:
        """Raises RejectedError."""
        out = Extracted(order_key(event.at, event.phase))
        if event.job is None:
            self._dataset_event(event, out)
        elif job := event.job.parsed:
            self._job_event(event, job, out)
        return out

    def _job_event(self, event: ParsedEvent, job: ParsedJob, out: Extracted) -> None:
        facets = get_dict(event.run, "facets")
        ancestry = read_ancestry(facets, job, self.namer)
        source = self._source(event.producer, job)
        out.source = source.name
        if (job.name.name, event.phase) == (source.placeholder_job, "START") and not (event.inputs or event.outputs):
            return  # its other events have the real name
        if source.name == "dbt" and job.owners is None:
            job = structs.replace(job, owners=model_owners(facets, _parsed(event.outputs)))
        if operator := get_text(get_dict(facets, "airflow", "task"), "operator_class"):
            job = structs.replace(job, operator=operator.rpartition(".")[2])
        run_id = run_id_of(event.run) if event.run else ""
        out.records += ancestry.runs()
        out.jobs.append((job, ancestry.parent, ancestry.root, dag_file(facets)))
        out.records += ancestry.jobs(out.at)
        if job.retires:
            return
        # A JobEvent's schemas are only declared, so they are no evidence of a change.
        source = source if run_id else source._replace(trust="none")
        context = EventContext(source, event.phase, event.at, job.streaming, job.name.namespace, job.name.name, run_id)
        if explicit := get_facet(get_dict(event.job and event.job.json, "facets"), "lineage"):
            datasets = self._corrected(job, self._with_entries(get_dicts(explicit, "entries"), event), context)
        else:
            datasets = self._datasets(event, job, context)
        run = structs.replace(
            read_run(event, job, ancestry, context, self.namer),
            inputs=_accesses(event.inputs, datasets.inputs, False, context, out),
            outputs=_accesses(event.outputs, datasets.outputs, True, context, out),
            usage=Text(out.at, datasets.usage.id if datasets.usage else "") if job.sql else None,
            explicit=bool(explicit),
            python=(job.python.id,) if job.python else (),
        )
        out.records.append(with_id(credit_to_parent(run, datasets, job, ancestry, out)))
        out.records += _renames(datasets.outputs, out.at) if event.phase == "COMPLETE" else ()
        out.definitions += [datasets.usage] if datasets.usage else []

    def _datasets(self, event: ParsedEvent, job: ParsedJob, context: EventContext) -> EventDatasets:
        """They are worked out once for all the events that differ only in their run, literals and measurements."""
        code = job.sql and job.sql.id, job.python and job.python.id
        parts = [part.key for part in event.inputs], [part.key for part in event.outputs]
        content = code, parts, context.source, context.phase, context.streaming
        key = xxh3_128_digest(msgpack.encode(content), self.namer.rules_hash)
        if (known := self._known.get(key)) is None:
            inputs, outputs = _parsed(event.inputs), [p for p in _parsed(event.outputs) if not p.is_dbt_test]
            limits.check(len(inputs) * len(outputs), limits.DATASET_PAIRS, "pairs of an input and an output")
            correct = partial(self._corrected, job, EventDatasets(inputs, _with_one_lineage_each(outputs)), context)
            known = recall(key, correct) if any(code) else correct()
            with suppress(ValueError):  # larger than the whole cache
                self._known[key] = known
        return known

    def _corrected(self, job: ParsedJob, listed: EventDatasets, context: EventContext) -> EventDatasets:
        if job.sql:
            found = corrected_by_sql(job.sql, listed, context, self.namer)
        else:
            found = corrected_by_steps(job.python, listed) if job.python else listed
        renamed = [ParsedDataset(parsed.renamed_from) for parsed in found.outputs if parsed.renamed_from]
        return found._replace(inputs=found.inputs + renamed)

    def _dataset_event(self, event: ParsedEvent, out: Extracted) -> None:
        for parsed, raw in _entries(event.outputs):
            name = parsed.name
            source = self._source(event.producer, None)._replace(needs_table=False)
            out.source = source.name
            context = EventContext(source, event.phase, event.at)
            accesses = merge(
                context.accesses([parsed], True, out), context.measurements([(parsed, raw)], [parsed], True, out)
            )
            # Without lineage the event says nothing of where the dataset comes from, so it must not count as a write.
            inputs, outputs = ({}, accesses) if parsed.lineage and parsed.lifecycle != "DROP" else (accesses, {})
            out.records += derivation(name, event.at, source.name, inputs, outputs)
            out.records += _renames([parsed], out.at)
            out.records += imported_notes(raw, name, out.at)
            if parsed.lifecycle == "DROP":
                out.records.append(DatasetFacts(name.id, name.namespace, name.name, dropped_at=event.at))
            elif parsed.lifecycle:
                out.records.append(DatasetFacts(name.id, name.namespace, name.name, alive_at=event.at))

    def _with_entries(self, entries: list[Json], event: ParsedEvent) -> EventDatasets:
        """Apply the job's explicit lineage facet. The datasets that it names count as used, listed or not."""
        limits.check(len(entries), limits.DATASETS, "lineage entries in an event")
        job_name, all_inputs = event.job and event.job.json["name"], [part.json for part in event.inputs]
        own = [e for e in entries if e.get("type") == "JOB" and get_str(e, "name") in ("", job_name)]
        job_inputs = [source for entry in own for source in get_dicts(entry, "inputs") if source.get("type") != "JOB"]
        named = [
            self.namer.dataset(get_str(s, "namespace"), get_str(s, "name")) for s in job_inputs if get_str(s, "name")
        ]
        listed = {parsed.name.id: (parsed, raw) for parsed, raw in _entries(event.outputs)}
        by_target: dict[str, list[Json]] = {}
        for entry in entries:
            raw_name = get_str(entry, "namespace"), get_str(entry, "name")
            if entry.get("type") != "JOB" and raw_name[1] and (target := self.namer.dataset(*raw_name)):
                listed.setdefault(target.id, (ParsedDataset(target), EMPTY))
                by_target.setdefault(target.id, []).append(entry)
        explicit, pairs = [], 0
        for target_id, its_entries in by_target.items():
            parsed, raw = listed[target_id]
            columns = get_dict(raw, "facets", "columnLineage")
            references = [r for e in its_entries for r in explicit_references(e, job_inputs or all_inputs, columns)]
            lineage = parse_lineage(parsed.name, references, self.namer, explicit=True)
            limits.check(pairs := pairs + len(lineage.sources), limits.DATASET_PAIRS, "pairs of an input and an output")
            explicit.append(replace(parsed, lineage=lineage))
            named += lineage.sources
        unlisted = [ParsedDataset(name) for name in set(named) if name]
        outputs = _with_one_lineage_each(_parsed(event.outputs))
        return EventDatasets([*_parsed(event.inputs), *unlisted], outputs + explicit)

    def _source(self, producer: str, job: ParsedJob | None) -> ProducerProfile:
        source = profile_of(producer[:500], job.integration if job else "")
        for pattern, trust in self._trust.items():
            if pattern == source.name or (job and matches((pattern,), job.name.namespace, job.name.name)):
                return source._replace(trust=trust, needs_types=False, needs_table=False, needs_boundary=False)
        return source


def _accesses(
    parts: list[Part[ParsedDataset]], used: list[ParsedDataset], is_output: bool, context: EventContext, out: Extracted
) -> dict[str, Access]:
    accesses = context.accesses(used, is_output, out)
    entries = [(part.parsed, part.json) for part in parts if len(part.json) > 2 and part.parsed]  # more than a name
    return merge(accesses, context.measurements(entries, used, is_output, out)) if entries else accesses


def _size_of(datasets: EventDatasets) -> int:
    return len(msgpack.encode(datasets)) + _DATASET_BYTES * (len(datasets.inputs) + len(datasets.outputs) + 2)


def _parsed(parts: list[Part[ParsedDataset]]) -> list[ParsedDataset]:
    return [part.parsed for part in parts if part.parsed]


def _entries(parts: list[Part[ParsedDataset]]) -> list[DatasetEntry]:
    return [(part.parsed, part.json) for part in parts if part.parsed]


def _renames(outputs: list[ParsedDataset], at: int) -> Iterator[DatasetFacts]:
    """Record the old names as renamed, except where the same event puts another table under one, as a swap does."""
    filled = {parsed.name.id for parsed in outputs if parsed.lifecycle != "DROP"}
    for parsed in outputs:
        if (old := parsed.renamed_from) and old.id not in filled:
            yield DatasetFacts(old.id, old.namespace, old.name, renamed_to=Text(at, parsed.name.id))


def _with_one_lineage_each(outputs: list[ParsedDataset]) -> list[ParsedDataset]:
    """Where an event lists one dataset several times, as for several partitions, unite their lineage."""
    if len(outputs) < 2:
        return outputs
    lineages: dict[tuple[str, bool], ParsedLineage] = {}
    for parsed in outputs:
        if lineage := parsed.lineage:
            known = lineages.get(key := (parsed.name.id, lineage.explicit), lineage)
            lineages[key] = lineage if known.definition == lineage.definition else united(known, lineage)
    return [
        replace(parsed, lineage=lineages[parsed.name.id, parsed.lineage.explicit]) if parsed.lineage else parsed
        for parsed in outputs
    ]
