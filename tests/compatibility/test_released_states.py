"""States and facts of every kind, as format 1 stored them, open whole and give the same graph."""

from base64 import b64decode

import msgspec

from tests.compatibility.format_1 import reopened
from tests.compatibility.releases import export_losses, load, losses
from wakeline.schemas.facts_codec import FACTS

RELEASED = load("format-1.json.gz")


def test_stored_states_open_whole():
    assert {node[0] for node in RELEASED["states"]} == set("abdef12")
    for node, text in RELEASED["states"].items():
        state = b64decode(text)
        assert not losses(reopened(node, state), msgspec.msgpack.decode(state), node)


def test_released_facts_give_the_released_graph_and_ids(lab):
    lab.writer.write([FACTS.decode(b64decode(text)) for text in RELEASED["facts"]])
    hidden, corrected = export_losses(lab.export(), RELEASED["export"])
    assert hidden.endswith("WHERE status = '***'\"")
    # A read stayed current although all that its run wrote had been written again from other sources.
    assert corrected.endswith("READS dd439302bd1581d90fa8240c.properties.current was True, and is False")
    (facts,) = lab.stream.feed(*RELEASED["events"])
    # SQL is now kept as text, and a declaration's id is a hash of its stored form, so those have new ids.
    lasting = [*facts.jobs, *facts.datasets, *(run for run in facts.runs if run.run_id)]
    lasting += [definition for definition in facts.definitions if definition.kind == "schema"]
    assert {record.id for record in lasting} <= RELEASED["states"].keys()
