"""Warehouses on loopback, each with the same few operations: real Trino, fakesnow, and mocks of two REST APIs.

The mocks follow the published specifications. They give one item to a page, and can throttle, fail and expire tokens.
"""

import secrets
import subprocess
import uuid
from contextlib import contextmanager, suppress

import httpx

from tests.environments import environment
from tests.judges import engines
from tests.receiver import JsonApi
from tests.support import wait_until
from wakeline.local_state import free_port
from wakeline.schemas.times import to_datetime

FAKESNOW = ("fakesnow[server]==0.12.*", "snowflake-connector-python<5")


class SqlWarehouse:
    """Its tables are in the schema `sales`. `name` gives what a table or column is called in the graph."""

    name = staticmethod(str)

    def __init__(self, url, namespace, run):
        self.url, self.namespace, self.run = url, namespace, run
        self.made = {}

    def put(self, table, columns):
        self.drop(table)
        self.run(f"CREATE TABLE {self.prefix}{table} ({', '.join(f'{column} integer' for column in columns)})")
        self.made[table] = "TABLE"

    def put_view(self, view, column, table):
        self.run(f"CREATE VIEW {self.prefix}{view} AS SELECT {column} FROM {self.prefix}{table} WHERE id > 41")
        self.made[view] = "VIEW"

    def drop(self, table):
        if kind := self.made.pop(table, None):
            self.run(f"DROP {kind} {self.prefix}{table}")

    def reset(self):
        for table in list(self.made)[::-1]:
            self.drop(table)


class Trino(SqlWarehouse):
    prefix = "memory.sales."


class Snowflake(SqlWarehouse):
    prefix, name = "SHOP.SALES.", staticmethod(str.upper)

    def log(self, user, text, at, failed=False):
        status = "FAIL" if failed else "SUCCESS"
        row = f"'{user}', 'SHOP', 'SALES', $${text}$$, NULL, '{to_datetime(at)}'::timestamp_tz, '{status}'"
        self.run(f"INSERT INTO snowflake.account_usage.query_history SELECT {row}")

    def reset(self):
        super().reset()
        self.run("DELETE FROM snowflake.account_usage.query_history")


@contextmanager
def trino():
    with engines.trino(port := free_port()) as judge:

        def run(statement):
            assert judge(statement, False), statement

        run("DROP TABLE ready")
        run("CREATE SCHEMA memory.sales")
        yield Trino(f"trino://watcher@127.0.0.1:{port}/memory", f"trino://127.0.0.1:{port}", run)


@contextmanager
def snowflake():
    """fakesnow needs another sqlglot than wakeline does, so it runs as a server."""
    from snowflake import connector

    port = free_port()
    command = [environment(*FAKESNOW) / "bin/fakesnow", "--server", "--host", "127.0.0.1", "--port", str(port)]
    place = {"host": "127.0.0.1", "port": port, "protocol": "http"}

    def answers():
        assert process.poll() is None
        with suppress(httpx.HTTPError):
            return httpx.get(f"http://127.0.0.1:{port}", trust_env=False)

    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(answers, "fakesnow to start")
            login = {
                "account": "acme-main",
                "user": "admin",
                "password": "any",
                "platform_detection_timeout_seconds": 0.0,
            }
            with connector.connect(**login, **place) as connection:
                history = "role_name text, database_name text, schema_name text, query_text text"
                history += ", query_parameterized_hash text, end_time timestamp_ltz, execution_status text"
                for statement in (
                    *("CREATE DATABASE shop", "CREATE SCHEMA shop.sales"),
                    *("CREATE DATABASE snowflake", "CREATE SCHEMA snowflake.account_usage"),
                    f"CREATE TABLE snowflake.account_usage.query_history ({history})",
                ):
                    connection.cursor().execute(statement)
                url = f"snowflake://watcher:fake-password@acme-main/shop?host=127.0.0.1&port={port}&protocol=http"
                yield Snowflake(url, "snowflake://acme-main", connection.cursor().execute)
        finally:
            process.kill()


class MockWarehouse(JsonApi):
    name = staticmethod(str)

    def __init__(self):
        super().__init__()
        self.reset()

    def reset(self):
        self.tables, self.history, self.tokens = {}, [], set()
        self.unlisted, self.forbidden = set(), set()
        self.throttles, self.is_second_page_failing = 0, False

    def drop(self, table):
        del self.tables[table]

    def put_view(self, view, column, table):
        self.put(view, [column], f"SELECT {column} FROM sales.{table} WHERE id > 41")

    def answer(self, path, query, headers, body):
        if path.endswith("/token"):
            self.tokens.add(token := secrets.token_hex(8))
            return 200, {"access_token": token, "token_type": "Bearer", "expires_in": self.token_seconds}
        if "well-known" in path:
            oauth = {"authorization_endpoint": f"{self.base}/authorize", "token_endpoint": f"{self.base}/token"}
            return 200, oauth if "oauth" in path else {"oidc_endpoint": f"{self.base}/oidc", "workspace_id": "1"}
        if headers.get("Authorization", "").removeprefix("Bearer ") not in self.tokens:
            return self.error(401)
        if self.throttles:
            self.throttles -= 1
            return self.error(self.too_fast, "rateLimitExceeded")
        if self.is_second_page_failing and self.token_parameter in query:
            return self.error(400)
        return self.route(path, query)

    def listed(self):
        return [table for name, table in self.tables.items() if name not in self.unlisted | self.forbidden]

    def one(self, name):
        if name in self.forbidden:
            return self.error(403)
        return (200, self.tables[name]) if name in self.tables else self.error(404)

    def page(self, key, items, query):
        at = int(query.get(self.token_parameter, 0))
        return 200, {key: items[at : at + 1]} | ({self.next_token: str(at + 1)} if at + 1 < len(items) else {})


class Databricks(MockWarehouse):
    prefix, token_parameter, next_token, too_fast = "shop.sales.", "page_token", "next_page_token", 429
    token_seconds = 1  # the client renews a token by its age, and so renews one like this for every request
    _CODES = {400: "BAD_REQUEST", 401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED", 404: "TABLE_DOES_NOT_EXIST"}

    def __init__(self):
        super().__init__()
        self.namespace = f"databricks://127.0.0.1:{self.server_port}"
        self.url = f"{self.namespace}/shop?protocol=http"

    def log_in(self, patch, folder):
        patch.setenv("DATABRICKS_CLIENT_ID", "watcher")
        patch.setenv("DATABRICKS_CLIENT_SECRET", "fake-secret")
        patch.setenv("DATABRICKS_AUTH_TYPE", "oauth-m2m")
        patch.setenv("DATABRICKS_CONFIG_FILE", str(folder / "none"))

    def put(self, table, columns, view=None):
        described = [{"name": c, "type_text": "int", "position": at, "nullable": True} for at, c in enumerate(columns)]
        stored = {"data_source_format": "DELTA", "storage_location": f"s3://lake/sales/{table}"}
        self.tables[table] = {"name": table, "catalog_name": "shop", "schema_name": "sales", "columns": described}
        self.tables[table] |= {"table_id": str(uuid.uuid4()), "table_type": "VIEW" if view else "EXTERNAL"}
        self.tables[table] |= {"view_definition": view} if view else stored

    def log(self, user, text, at, failed=False):
        status = "FAILED" if failed else "FINISHED"
        self.history.append(
            {"user_name": user, "query_text": text, "query_start_time_ms": at // 1000, "status": status}
        )

    def error(self, status, _reason=""):
        return status, {"error_code": self._CODES.get(status, "RESOURCE_EXHAUSTED"), "message": f"error {status}"}

    def route(self, path, query):
        if path == "/api/2.0/sql/history/queries":
            if "page_token" not in query:  # a token stands for the filter too
                first, last = (
                    int(query[f"filter_by.query_start_time_range.{end}_time_ms"]) for end in ("start", "end")
                )
                self._matching = [each for each in self.history if first <= each["query_start_time_ms"] <= last]
            status, page = self.page("res", self._matching, query)
            return status, page | {"has_next_page": "next_page_token" in page}
        if (kind := path.removeprefix("/api/2.1/unity-catalog/")) == "schemas":
            return self.page(kind, [{"name": "information_schema"}, {"name": "sales"}], query)
        return self.page(kind, self.listed(), query) if kind == "tables" else self.one(kind.rpartition(".")[2])


class BigQuery(MockWarehouse):
    prefix, token_parameter, next_token, too_fast = "acme-shop.sales.", "pageToken", "nextPageToken", 403
    token_seconds, namespace = 3600, "bigquery"
    _DATASET = {"projectId": "acme-shop", "datasetId": "sales"}

    def __init__(self):
        super().__init__()
        self.url = f"bigquery://acme-shop?endpoint={self.base}"

    def log_in(self, patch, _folder):
        from google.oauth2.credentials import Credentials

        login = {
            "refresh_token": "fake",
            "client_id": "watcher",
            "client_secret": "fake",
            "token_uri": f"{self.base}/token",
        }
        patch.setattr("google.auth.default", lambda **_: (Credentials(None, **login), None))

    def put(self, table, columns, view=None):
        fields = [column if isinstance(column, dict) else {"name": column, "type": "INTEGER"} for column in columns]
        self.tables[table] = {"tableReference": self._DATASET | {"tableId": table}, "schema": {"fields": fields}}
        self.tables[table] |= {"type": "VIEW", "view": {"query": view}} if view else {"type": "TABLE"}

    def log(self, user, text, at, failed=False):
        self.history.append(
            {
                "jobReference": {"projectId": "acme-shop", "jobId": uuid.uuid4().hex},
                "user_email": user,
                "statistics": {"creationTime": str(at // 1000)},
                "status": {"state": "DONE"} | ({"errorResult": {"reason": "invalidQuery"}} if failed else {}),
                "configuration": {"query": {"query": text, "defaultDataset": self._DATASET}},
            }
        )

    def error(self, status, reason="other"):
        return status, {"error": {"code": status, "message": f"error {status}", "errors": [{"reason": reason}]}}

    def route(self, path, query):
        if path.endswith("/jobs"):
            first, last = int(query["minCreationTime"]), int(query["maxCreationTime"])
            jobs = [job for job in self.history if first <= int(job["statistics"]["creationTime"]) <= last]
            return self.page("jobs", jobs, query)
        if path.endswith("/datasets"):
            return self.page("datasets", [{"datasetReference": self._DATASET}], query)
        if path.endswith("/tables"):
            return self.page("tables", [{"tableReference": table["tableReference"]} for table in self.listed()], query)
        return self.one(path.rpartition("/")[2])
