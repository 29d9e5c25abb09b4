"""With default settings, no secret that a producer sends gets past the input topics."""

import json
import re
from contextlib import closing

import httpx
import pytest

from tests.app.api.test_mcp import call_each
from tests.events import JOBS, commit, done, event, table
from tests.pipeline import running_pipeline
from tests.receiver import Receiver
from tests.sinks.graph.test_migration import all_that_is_stored
from tests.support import wait_until
from wakeline.common import topics
from wakeline.common.admin import Admin
from wakeline.common.producer import ConfirmedProducer
from wakeline.common.reading import read_between
from wakeline.queries.store.database import Database
from wakeline.schemas.commits import COMMIT

pytestmark = pytest.mark.slow

SQL = """
    CREATE USER loader PASSWORD 'planted1'; -- was planted2
    COPY INTO orders FROM 's3://id:planted3@lake/orders?sig=planted4' CREDENTIALS = (UNHEARD_OF = 'planted5');
    INSERT INTO mailing SELECT id, email FROM orders WHERE email <> 'planted6@example.org' LIMIT 42
"""
ERROR = (
    "syntax error at or near \"'planted7'\"\nLINE 1: ...nted8 planted8' PASSWORD 'planted9'\n"
    "DETAIL:  Key (email)=(planted10) already exists.\n"
    "[SQL: INSERT INTO mailing VALUES (%(id)s, 'planted11')]\n[parameters: {'id': 'planted12'}]"
)
ORDERS = table(
    "orders",
    "id int, email text",
    "postgres://loader:planted13@db:5432",
    dataSource={"uri": "Server=db;Uid=loader;Pwd=planted14"},
)
RUN_FACETS = {
    "errorMessage": {"message": ERROR, "stackTrace": ERROR},
    "debezium_config": {"configs": ["database.password=planted15"]},
    "environmentVariables": {"environmentVariables": [{"name": "AWS_SECRET_ACCESS_KEY", "value": "planted16"}]},
    "spark_properties": {"properties": {"spark.hadoop.fs.s3a.secret.key": "planted17"}},
    "airflow": {"task": {"sql": [SQL]}, "taskInstance": {"log_url": "https://airflow/log?token=planted18"}},
}
JOB_FACETS = {"sql": {"query": SQL}, "sourceCode": {"sourceCode": "connect('db', 'loader', 'planted19')"}}
FAILED = event("FAIL", "r", "mail", 2, [ORDERS], "mailing", facets=JOB_FACETS, run_facets=RUN_FACETS)
IN_MYSQL = [table("shop.customers", "id int, name text", "mysql://db:3306")]
JDBC_URLS = "oracle:thin:scott/planted27@db:1521", "db2://db/shop:password=planted28;", "teradata://db/PWD=planted29"
EVENTS = [
    done("mail", 1, [ORDERS], "mailing", facets=JOB_FACETS),
    FAILED,
    done("names", 1, IN_MYSQL, facets={"sql": {"query": 'SELECT concat(name, "planted20") FROM customers'}}),
    done("jdbc", 1, [table("a", namespace=f"jdbc:{url}") for url in JDBC_URLS]),
    done("hooked", 1),
    done("hooked.query.1", 1, parent=("hooked", "hooked@1"), facets={"sql": {"query": SQL}}),
    done("hidden.planted21", 1),
    done("visible", 1, "hidden_planted22", "shown"),
    done("trusted", 1, facets={"sql": {"query": "SELECT 'as sent'; ALTER USER u PASSWORD 'planted23'"}}),
]
PARAMETERS = {"predicate": '["(email#1 = planted24)"]', "properties": '{"unheard.of": "planted25"}'}
DELETED = commit("/lake/orders", 1, 1, "email string", operation="DELETE", parameters=PARAMETERS, user="planted26")


def settings(url):
    return f"""
        privacy.keep_values = ["trusted"]
        exclude = {{ jobs = ["hidden.*"], datasets = ["hidden_*"] }}
        log.level = "DEBUG"
        forward.targets = [{{ name = "t", transport = {{ type = "http", url = "{url}", endpoint = "forward" }} }}]
        alerts.max_age = 0
        alerts.routes = [
            {{ name = "webhook", kind = "webhook", url = "{url}/webhook" }},
            {{ name = "slack", kind = "slack", url = "{url}/slack" }},
            {{ name = "teams", kind = "teams", url = "{url}/teams" }},
            {{ name = "pagerduty", kind = "pagerduty", url = "{url}/pagerduty", routing_key = "key" }},
        ]
    """


def send(pipeline):
    producer = ConfirmedProducer(pipeline.kafka)
    refused = json.dumps(FAILED | {"eventTime": "soon"}).encode()
    for value in *(json.dumps(each).encode() for each in EVENTS), refused, json.dumps(EVENTS[0]).encode()[:-99]:
        producer.send(topics.EVENTS, value, partition=0)
    producer.send(topics.COMMITS, COMMIT.encode(DELETED))
    producer.flush()
    pipeline.run("wait")


def from_the_api(url):
    def job(name):
        return httpx.get(f"{url}/page/job", params={"namespace": JOBS, "name": name})

    paths = [f"/api/v1/namespaces/{JOBS}/jobs", "/api/v1/jobs/runs/r", "/wakeline/v1/alerts", "/wakeline/v1/incidents"]
    return [
        answer.raise_for_status().text for answer in (job("mail"), job("hooked"), *(httpx.get(url + p) for p in paths))
    ]


def test_no_planted_secret_comes_out(tmp_path, kafka_server, neo4j_server):
    with (
        Receiver() as receiver,
        running_pipeline(tmp_path, kafka_server, neo4j_server, settings=settings(receiver.url)) as pipeline,
    ):
        send(pipeline)
        routes = "webhook", "slack", "teams", "pagerduty"
        wait_until(lambda: all(receiver.taken(f"/{route}") for route in routes), "every route")
        wait_until(lambda: len(receiver.taken("/forward")) == len(EVENTS), "the forward target")
        admin, later_topics = Admin(pipeline.kafka), [topics.FACTS, topics.CHANGES, topics.ALERTS, topics.INCIDENTS]
        calls = [
            ("show", {"name": "mail"}),
            ("why", {"name": "mailing", "since": "2000-01-01T00:00:00Z"}),
            ("incidents", {}),
        ]
        with closing(Database(neo4j_server)) as database:
            stored = all_that_is_stored(database)
        seen = {
            "the store": stored,
            "export": pipeline.run("export").stdout,
            "the API": from_the_api(pipeline.json("status")["http"]),
            "MCP": call_each(pipeline.env, [], calls),
            "forward": receiver.taken("/forward"),
            "dead letters": [pipeline.json("dlq", "show", row["id"]) for row in pipeline.json("dlq", "list")],
            "later topics": list(read_between(pipeline.kafka, admin.starts(later_topics), admin.ends(later_topics))),
            **{route: receiver.taken(f"/{route}") for route in routes},
        }
    logs = [log.read_text() for log in tmp_path.glob("logs/*.log")]
    assert {
        where: found
        for where, text in (seen | {"logs": logs}).items()
        if (found := re.findall(r"planted\d+", str(text)))
    } == {}

    # Each of those did have the text around the secrets.
    assert [where for where, text in seen.items() if "syntax error at or near" not in str(text)] == []
    for where in "export", "the API", "forward":
        assert "FROM 's3://lake/orders' CREDENTIALS = (UNHEARD_OF = '***')" in str(seen[where]).replace("\\'", "'")
        assert "as sent" in str(seen[where])
    assert "(email#1 = ***)" in seen["export"]
    assert json.loads(seen["the API"][1])["understood"]["text"].endswith("WHERE email <> '***' LIMIT ***")
    assert len(seen["dead letters"]) == 2
