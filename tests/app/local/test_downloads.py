"""Fetching jars, from a Maven repository on loopback, and finding Java."""

import hashlib
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from wakeline.local.downloads import fetch_jars
from wakeline.local.java import find_java
from wakeline.schemas.errors import UnreachableError, UsageError
from wakeline.settings.local import LocalSettings

JAR = b"the bytes of a jar"


@pytest.fixture
def mirror(tmp_path):
    jar = tmp_path / "repository/org/example/thing/1.0/thing-1.0-linux.jar"
    jar.parent.mkdir(parents=True)
    jar.write_bytes(JAR)
    manifest = tmp_path / "thing.txt"
    manifest.write_text(f"org.example:thing:1.0:linux {len(JAR)} {hashlib.sha256(JAR).hexdigest()}\n")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "repository")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        settings = LocalSettings(cache=str(tmp_path / "cache"), maven_mirror=f"http://127.0.0.1:{server.server_port}/")
        yield SimpleNamespace(jar=jar, fetch=partial(fetch_jars, manifest, settings))
        server.shutdown()


def test_a_jar_is_fetched_once(mirror):
    (cached,) = mirror.fetch()
    mirror.jar.unlink()
    assert mirror.fetch() == [cached]
    assert cached.read_bytes() == JAR


def test_a_jar_damaged_in_the_cache_is_fetched_again(mirror):
    (cached,) = mirror.fetch()
    cached.write_bytes(JAR.upper())
    assert mirror.fetch()[0].read_bytes() == JAR


def test_a_wrong_download_is_refused_and_not_kept(mirror, tmp_path):
    mirror.jar.write_bytes(JAR[:5])
    with pytest.raises(UnreachableError, match=r"org.example:thing:1.0:linux could not be fetched: its SHA-256"):
        mirror.fetch()
    assert not list((tmp_path / "cache").rglob("*.jar"))
    mirror.jar.write_bytes(JAR)
    assert mirror.fetch()[0].read_bytes() == JAR


def test_a_missing_download_is_one_line(mirror):
    mirror.jar.unlink()
    with pytest.raises(UnreachableError, match=r"\A[^\n]*not found[^\n]*local.maven_mirror[^\n]*\Z"):
        mirror.fetch()


def java_of(version, folder):
    (folder / "bin").mkdir(parents=True)
    (folder / "bin/java").write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\n")
    (folder / "bin/java").chmod(0o755)
    return folder / "bin/java"


def test_a_java_that_is_too_old_is_passed_over(tmp_path, monkeypatch):
    old, new = java_of("1.8.0_402", tmp_path / "old"), java_of("21.0.2", tmp_path / "new")
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "old"))
    monkeypatch.setenv("PATH", f"{old.parent}:{new.parent}")
    assert find_java(LocalSettings()) == str(new)
    with pytest.raises(UsageError, match="17 or later"):
        find_java(LocalSettings(java=str(old)))


@pytest.mark.slow
def test_a_machine_without_java_gets_one(tmp_path, monkeypatch):
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    java = find_java(LocalSettings(cache=str(tmp_path)))
    assert java.startswith(str(tmp_path))
    assert 'version "21' in subprocess.run([java, "-version"], capture_output=True, text=True).stderr
