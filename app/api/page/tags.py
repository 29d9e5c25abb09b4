"""Finds tags by name, and serves those whose data may reach a table."""

from wakeline.api.page.tables import table_names
from wakeline.api.router import Router
from wakeline.api.statements import ask
from wakeline.domain.lineage.tags import is_tag
from wakeline.queries.lineage.as_of import Period
from wakeline.queries.lineage.walk import Walker
from wakeline.queries.store.database import Transaction
from wakeline.queries.store.states import States
from wakeline.queries.tags.trace import trace
from wakeline.schemas import ids

router = Router(prefix="/page", include_in_schema=False)


def tags_named(tx: Transaction, text: str) -> list[str]:
    """Those that hold every word, the shortest first. `pii=email` also gives `pii`."""
    words, tags = text.lower().split(), ask(tx, "tag_names", datasets=None)
    keys = (key for tag in tags if is_tag(key := tag.partition("=")[0], tag))
    fitting = (tag for tag in {*tags, *keys} if words and all(word in tag.lower() for word in words))
    return sorted(fitting, key=lambda tag: (len(tag), tag))


@router.reading("/possible-tags")
def possible_tags(tx: Transaction, namespace: str, name: str) -> list[str]:
    """Asks `tags trace`, so that the two agree, but only of the tags that are given upstream."""
    states, dataset = States(tx), ids.dataset_id(namespace, name)
    own = set(table_names(tx, [dataset]).get(dataset, ()))
    upstream = [
        far for far, depth in Walker(Period(states), downstream=False).tables([dataset]).depths.items() if depth
    ]
    given = ask(tx, "tag_names", datasets=upstream) if upstream else []
    return sorted(tag for tag in given if not own.isdisjoint(trace(states, tag).possibly))
