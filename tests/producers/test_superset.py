"""The Superset reader against a mock of its API. Real Superset judges the charts in tests/judges."""

import json

import pytest

from tests.events import dataset_event, done, table
from tests.judges.charts import CALCULATED, CHARTS, METRICS
from tests.receiver import JsonApi
from wakeline.domain import sql
from wakeline.domain.impact.text import describe_exposure
from wakeline.producers.superset.chart_sql import chart_sql
from wakeline.producers.superset.scanner import SupersetScanner
from wakeline.producers.superset.settings import SupersetSettings
from wakeline.schemas.errors import UnreachableError, UsageError

COLUMNS = [
    "id",
    "member_id",
    "placed",
    "shipped",
    "status",
    "channel",
    "country",
    "total",
    "discount",
    "items",
    "coupon",
]
ORDERS = {
    "id": 1,
    "schema": "public",
    "table_name": "orders",
    "database": {"id": 1, "database_name": "Shop", "backend": "postgresql"},
    "columns": [{"column_name": name, "expression": CALCULATED.get(name)} for name in (*COLUMNS, *CALCULATED)],
    "metrics": [{"metric_name": name, "expression": text} for name, text in METRICS.items()],
}
FINANCE = [{"first_name": "finance", "last_name": "team"}]


class MockSuperset(JsonApi):
    def __init__(self, lab, folder):
        super().__init__()
        self.lab, self.folder, self.events, self.sent, self.asked = lab, folder, [], [], []
        self.charts, self.token, self.throttles, self.missing_from_lists = {}, "first", 0, 0
        self.dashboards = [
            {"id": n, "dashboard_title": title, "owners": FINANCE} for n, title in enumerate(["Weekly", "Ops"])
        ]

    def put(self, number, title, dashboard, exact="", dataset=1, **params):
        context = {"datasource": {"id": dataset}} if exact else None
        self.charts[number] = {"id": number, "slice_name": title, "viz_type": "pie", "params": json.dumps(params)}
        self.charts[number] |= {"datasource_id": dataset, "datasource_type": "table", "changed_on_utc": repr(params)}
        self.charts[number] |= {"dashboards": [{"id": dashboard}], "query_context": json.dumps(context), "exact": exact}

    def answer(self, path, query, headers, body):
        kind, *rest = path.removeprefix("/api/v1/").strip("/").split("/")
        self.asked.append(path)
        if kind == "security":
            return (200, {"access_token": self.token}) if json.loads(body)["password"] == "right" else (401, {})
        if self.throttles:
            self.throttles -= 1
            return 429, {}
        if headers["Authorization"] != f"Bearer {self.token}":
            return 401, {}
        if not rest:
            rows = {"chart": list(self.charts.values()), "dataset": [ORDERS], "dashboard": self.dashboards}[kind]
            page, self.token = int(query["q"][6]), self.token + "+"  # a token lasts for one page
            return 200, {"count": len(rows) + self.missing_from_lists, "result": rows[2 * page : 2 * page + 2]}
        if kind == "chart":
            chart = self.charts[int(rest[0])]
            return 200, {"result": [{"query": chart["exact"]}] if rest[1:] else chart}
        if kind == "database":
            return 200, {"result": {"sqlalchemy_uri": "postgresql+psycopg2://superset:XXXXXXXXXX@db/shop"}}
        return (200, {"result": ORDERS}) if rest == ["1"] else (404, {})

    def scan(self, password="right"):
        settings = SupersetSettings(self.url.replace("://", "://reader@"), password)
        self.asked.clear()
        SupersetScanner(settings, self.folder).scan(self)

    def add(self, payload):
        self.events.append(json.loads(payload))

    def flush(self):
        self.lab.feed(*self.events)
        self.sent += self.events
        self.events = []


@pytest.fixture
def superset(lab, tmp_path):
    with MockSuperset(lab, tmp_path) as mock:
        orders = table("shop.public.orders", ", ".join(f"{column} int" for column in COLUMNS))
        mock.sent.append(dataset_event(orders, 0) | {"producer": "urn:wakeline-catalog"})
        mock.sent.append(done("load", 1, "raw", "shop.public.orders"))
        lab.feed(*mock.sent)
        mock.put(1, "Revenue", 0, groupby=["status"], metric="revenue")
        mock.put(2, "Exact", 0, exact="SELECT status, max(items) FROM public.orders WHERE coupon = 'secret' GROUP BY 1")
        mock.put(3, "Countries", 1, groupby=["country"], metric="count")
        yield mock


def affected(lab, name="shop.public.orders", **change):
    return {exposure.name: exposure.charts for exposure in lab.check(name, **change).impact.exposures}


def test_a_dashboard_is_affected_only_through_its_charts(superset, lab):
    superset.throttles = 1
    superset.put(4, "Hidden", 1, dataset=2)
    superset.scan()
    assert affected(lab, drop=["status", "items"]) == {"Weekly": ("Exact (chart 2)", "Revenue (chart 1)")}
    assert affected(lab, drop=["country"]) == {"Ops": ("Countries (chart 3)",)}
    assert affected(lab, "raw", drop_table=True).keys() == {"Weekly", "Ops"}
    safe = lab.check("shop.public.orders", drop=["channel"])
    assert (safe.severity, safe.impact.exposures, safe.impact.unseen.total) == ("warning", (), 1)
    impact = lab.check("shop.public.orders", drop=["total"]).impact
    assert [(job.effect, job.owners) for job in impact.jobs] == [("fails", ("finance team",))]
    url = f"{superset.url}/superset/dashboard/0/"
    assert describe_exposure(impact.exposures[0]) == f"Weekly (1 chart of this dashboard; finance team) {url}"
    assert [exposure.name for exposure in lab.show("shop.public.orders").exposures] == ["Ops", "Weekly"]
    assert "secret" not in json.dumps(superset.sent)


def test_only_changes_are_asked_for_and_published_and_their_order_is_no_matter(superset, lab):
    superset.scan()
    sent = len(superset.sent)
    superset.scan()
    assert (len(superset.sent), [path for path in superset.asked if path[-1].isdigit()]) == (sent, [])
    superset.put(1, "Takings", 1, groupby=["channel"], metric="revenue")
    del superset.charts[2]
    superset.scan()
    assert affected(lab, drop=["status"]) == {}
    assert affected(lab, drop=["channel"]) == {"Ops": ("Takings (chart 1)",)}
    assert lab.rows("MATCH (e:Exposure) RETURN e.name") == ["Ops"]
    graph = list(lab.export())
    lab.reset()
    assert list(lab.feed_each(superset.sent[::-1]).export()) == graph


def test_a_short_list_or_a_wrong_password_is_an_error_and_retires_nothing(superset, lab):
    superset.scan()
    del superset.charts[3]
    superset.missing_from_lists = 1
    with pytest.raises(UnreachableError, match="changed while they were listed"):
        superset.scan()
    with pytest.raises(UnreachableError, match="refuses the user reader"):
        superset.scan("wrong")
    with pytest.raises(UsageError, match="give the password"):
        superset.scan("")
    assert affected(lab, drop=["country"]) == {"Ops": ("Countries (chart 3)",)}


@pytest.mark.parametrize(
    ("number", "columns"),
    [(0, "total"), (7, "id placed shipped total"), (8, "channel discount items member_id total"), (12, "shipped")],
)
def test_settings_that_a_chart_has_left_behind_are_not_needed(number, columns):
    found = sql.resolve(
        chart_sql(CHARTS[number].params, ORDERS, "postgres"), "postgres", {("public", "orders"): COLUMNS}
    )
    assert ([column for _, column in found.needs], found.doubts) == (columns.split(), ())


def test_settings_of_the_wrong_shape_are_passed_over():
    odd = {"viz_type": "pie", "groupby": [None, 7, {"sqlExpression": 1}, "status"], "adhoc_filters": [None, "x", {}]}
    assert chart_sql(odd | {"adhoc_filters_b": 3}, ORDERS, "postgres") == 'SELECT (0), "status" FROM "public"."orders"'
