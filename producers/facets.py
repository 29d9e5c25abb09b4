"""Builds the facets that wakeline adds to events, with the fields that OpenLineage requires."""

from __future__ import annotations

from typing import Any

PRODUCER = "urn:wakeline"
_BASE_FACET = "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/BaseFacet"
_VERSIONS = {
    "ColumnLineageDatasetFacet": "1-2-0",
    "DatasetVersionDatasetFacet": "1-0-1",
    "ErrorMessageRunFacet": "1-0-1",
    "InputStatisticsInputDatasetFacet": "1-0-0",
    "LifecycleStateChangeDatasetFacet": "1-0-1",
    "OutputStatisticsOutputDatasetFacet": "1-0-2",
    "ParentRunFacet": "1-0-1",
    "SchemaDatasetFacet": "1-1-1",
    "StorageDatasetFacet": "1-0-1",
}


def custom_facet(**fields: object) -> dict[str, Any]:
    return {"_producer": PRODUCER, "_schemaURL": _BASE_FACET, **fields}


def standard_facet(name: str, **fields: object) -> dict[str, Any]:
    url = f"https://openlineage.io/spec/facets/{_VERSIONS[name]}/{name}.json#/$defs/{name}"
    return custom_facet(_schemaURL=url, **fields)


def storage(is_delta: bool) -> dict[str, Any]:
    facet = standard_facet("StorageDatasetFacet", storageLayer="delta", fileFormat="parquet")
    return {"storage": facet} if is_delta else {}


def row_count(side: str, rows: int | None) -> dict[str, Any]:
    """`side` is `Input` or `Output`."""
    facet = standard_facet(f"{side}Statistics{side}DatasetFacet", rowCount=rows)
    return {} if rows is None else {f"{side.lower()}Statistics": facet}
