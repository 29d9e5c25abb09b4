"""Object stores, against a stand-in for S3 on loopback."""

import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from wakeline.producers.delta import aws, storage
from wakeline.producers.delta.log import Log
from wakeline.producers.delta.settings import DeltaSettings
from wakeline.producers.delta.storage import Folder
from wakeline.schemas.errors import UsageError

KEYS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "not-a-secret"}
FILES = [
    *(f"t/_delta_log/{version:020}.json" for version in range(3)),
    *(f"t/_delta_log/_staged_commits/{version:020}.json" for version in range(2500)),
]


class S3(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(301)
        self.send_header("x-amz-bucket-region", "eu-north-1")
        self.end_headers()

    def do_GET(self):
        self.server.signatures.append(self.headers["Authorization"])
        query = dict(parse_qsl(urlsplit(self.path).query))
        keys = [key for key in FILES if key > query.get("continuation-token", query.get("start-after", ""))]
        details = "<Size>1</Size><LastModified>2026-01-01T00:00:00Z</LastModified>"
        page = "".join(f"<Contents><Key>{key}</Key>{details}</Contents>" for key in keys[:1000])
        more = f"<NextContinuationToken>{keys[999]}</NextContinuationToken>" if keys[1000:] else ""
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"<ListBucketResult>{page}{more}</ListBucketResult>".encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def s3(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_") and "METADATA" not in name]:
        monkeypatch.delenv(name)
    storage._store.cache_clear()
    with ThreadingHTTPServer(("127.0.0.1", 0), S3) as server:
        server.url, server.signatures = f"http://127.0.0.1:{server.server_port}", []
        monkeypatch.setattr(aws, "_ANY_REGION", server.url)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def folder(location, **options):
    return Folder.at(location, DeltaSettings(storage_options=options))


def test_a_listing_ends_before_the_logs_subfolders(s3):
    listing = Log(folder("s3://lake/t", AWS_ENDPOINT_URL=s3.url, **KEYS)).listing(1)
    assert (list(listing.versions), len(s3.signatures)) == ([1, 2], 1)


def test_only_silence_ends_a_download_early(s3):
    limits = folder("s3://lake/t", AWS_ENDPOINT_URL=s3.url, **KEYS).store.client_options
    assert (limits["timeout"], limits["read_timeout"]) == ("6h", "30s")


def test_the_http_client_takes_its_options_from_the_settings_and_the_environment(s3, monkeypatch):
    monkeypatch.setenv("AWS_CONNECT_TIMEOUT", "9s")
    client = folder("s3://lake/t", AWS_ENDPOINT_URL=s3.url, AWS_TIMEOUT="1m", **KEYS).store.client_options
    assert (client["connect_timeout"], client["timeout"]) == ("9s", "1m")


def test_each_store_gets_only_its_own_options(s3):
    options = KEYS | {"AWS_ENDPOINT_URL": s3.url, "GOOGLE_SKIP_SIGNATURE": "true", "AZURE_SKIP_SIGNATURE": "true"}
    google = folder("gs://lake/t", **options).store
    assert ("skip_signature" in google.config, "allow_http" in google.client_options) == (True, False)
    assert "skip_signature" not in folder("s3://lake/t", **options).store.config


def test_a_buckets_region_is_asked_for_unless_it_is_given(s3):
    assert aws.complete("s3://lake", {})[0] == {"region": "eu-north-1"}
    for options in {"aws_region": "us-west-2"}, {"endpoint": s3.url}:
        assert aws.complete("s3://lake", options)[0] == options


def test_a_named_profile_gives_the_keys_and_the_region(s3, tmp_path, monkeypatch):
    (tmp_path / "config").write_text(
        "[profile lake]\naws_access_key_id=MINE\naws_secret_access_key=x\nregion=eu-west-3"
    )
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "none"))
    monkeypatch.setenv("AWS_PROFILE", "lake")
    assert Log(folder("s3://lake/t", AWS_ENDPOINT_URL=s3.url)).exists()
    assert "Credential=MINE/" in s3.signatures[0]
    assert "/eu-west-3/s3/" in s3.signatures[0]
    with pytest.raises(UsageError, match="the AWS profile other can't be used"):
        folder("s3://lake/t", AWS_ENDPOINT_URL=s3.url, AWS_PROFILE="other")


@pytest.mark.parametrize("name", ["café", "a~b", "100%"])
def test_a_tables_path_may_hold_any_character(tmp_path, name):
    (tmp_path / name / "_delta_log").mkdir(parents=True)
    (tmp_path / name / "_delta_log" / f"{0:020}.json").write_text('{"commitInfo": {}}')
    log = Log(folder(str(tmp_path / name)))
    assert (list(log.listing().versions), log.entry(0).version) == ([0], 0)
