"""One pipeline for all of this folder, holding the shop story. Tests add only names of their own to it."""

import httpx
import pytest

from tests.app.api.serving import SENDER, TOKEN, VIEWER
from tests.pipeline import running_pipeline
from wakeline.common import topics
from wakeline.common.producer import ConfirmedProducer
from wakeline.demo.story import story_ending_at
from wakeline.schemas.commits import COMMIT
from wakeline.schemas.times import HOUR, now


@pytest.fixture(scope="package")
def story():
    return story_ending_at(now() - HOUR)


@pytest.fixture(scope="package")
def pipeline(tmp_path_factory, kafka_server, neo4j_server):
    home = tmp_path_factory.mktemp("api")
    settings = f"""
        [http]
        tokens = [
            {{ name = "viewer", token = "{VIEWER}", scopes = ["read"] }},
            {{ name = "sender", token = "{SENDER}", scopes = ["send"] }},
        ]
    """
    with running_pipeline(home, kafka_server, neo4j_server, {"WAKELINE_HTTP__TOKEN": TOKEN}, settings) as running:
        yield running


@pytest.fixture(scope="package")
def url(pipeline):
    return pipeline.json("status")["http"]


@pytest.fixture(scope="package")
def api(pipeline, url, story):
    with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {TOKEN}"}, timeout=60) as client:
        assert client.post("/api/v1/lineage/batch", content=b"[%s]" % b",".join(story.events)).status_code == 204
        producer = ConfirmedProducer(pipeline.kafka)
        for commit in story.commits:
            producer.send(topics.COMMITS, COMMIT.encode(commit), commit.name.encode())
        producer.flush()
        pipeline.run("wait")
        yield client


@pytest.fixture(scope="package")
def feed(api, pipeline):
    def send(*events):
        assert api.post("/api/v1/lineage/batch", json=events).status_code == 204
        pipeline.run("wait")

    return send
