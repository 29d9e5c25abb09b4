"""wakeline as a user installs it, away from the checkout."""

import shutil
import subprocess

import pytest

from tests.producers.spooling import Topic
from tests.receiver import Receiver
from tests.support import DATA, ROOT, cli_environ, kafka_environ, program

pytestmark = pytest.mark.slow


def run(*command, cwd, status=0):
    done = subprocess.run(command, cwd=cwd, env=cli_environ({"WAKELINE_HOME": cwd}), capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The checkout as it would be committed, so that a file which git ignores is missed here too."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).stdout.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"
    for command in ["init"], ["add", "."], [*identity, "commit", "--no-verify", "-m", "test"]:
        run("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(program("uv"), "build", "--wheel", "--out-dir", folder, repository, cwd=folder)
    return next(folder.glob("*.whl"))


def install(requirement, folder):
    folder.mkdir()
    run(program("uv"), "venv", "venv", cwd=folder)
    run(program("uv"), "pip", "install", "--python", "venv", "-c", ROOT / "constraints.txt", requirement, cwd=folder)
    return folder / "venv/bin/wakeline"


def contents(command):
    (package,) = command.parent.parent.glob("lib/*/site-packages/wakeline")
    files = (file for file in package.rglob("*") if file.is_file() and file.suffix != ".pyc")
    return {file.relative_to(package): file.read_bytes() for file in files}


def test_the_demo_runs_from_a_wheel_and_a_git_url_installs_the_same(wheel, repository, tmp_path):
    from_wheel = install(f"wakeline[server] @ {wheel.as_uri()}", tmp_path / "wheel")
    from_git = install(f"wakeline[server] @ git+{repository.as_uri()}", tmp_path / "git")
    assert contents(from_git) == contents(from_wheel)
    assert "openlineage.events" in run(from_git, "topics", cwd=tmp_path).stdout
    told = run(from_wheel, "demo", "--exit", cwd=tmp_path).stdout
    assert "fax removed" in told
    assert "customer_revenue` TO VERSION AS OF 1" in told
    assert "shop_finance.invoice_contacts" in told
    assert "raw_customers.fax at contact_sheet.py:6" in told


def test_a_bare_install_reports_a_scripts_run(wheel, kafka, tmp_path):
    topic = Topic(kafka.bootstrap_servers, kafka.named("openlineage.events")).create()
    (tmp_path / "task.py").write_text("open('a.csv', 'w').close()")
    bare = install(str(wheel), tmp_path / "bare")
    done = subprocess.run([bare, "python", "task.py"], cwd=tmp_path, env=cli_environ(kafka_environ(kafka)))
    assert done.returncode == 0
    assert [(event["eventType"], len(event["outputs"])) for event in topic.events()] == [("START", 0), ("COMPLETE", 1)]


def test_a_bare_install_names_the_extra_that_a_command_needs(wheel, tmp_path):
    bare = install(str(wheel), tmp_path / "bare")
    assert "relay" in run(bare, "--help", cwd=tmp_path).stdout
    assert "Nothing has been spooled" in run(bare, "relay", "--status", "--spool", tmp_path, cwd=tmp_path).stderr
    manifest = DATA / "brewly/manifest_pr.json"
    with Receiver() as other:  # it is not wakeline, but the request gets as far as it
        for command in (
            ["check", "--sql", manifest],
            ["check", "--dbt", manifest],
            ["check", "orders", "--drop", "id"],
            ["dbt", "import", manifest],
            ["mute", "orders", "--until", "2100-01-01"],
            ["unmute", "orders"],
        ):
            refusal = run(bare, *command, "--url", other.url, cwd=tmp_path, status=3).stderr
            assert "did not answer as wakeline" in refusal
    for command in (
        ["demo", "--exit"],
        ["up"],
        ["run", "stream"],
        ["doctor"],
        ["query", "RETURN 1"],
        ["catalog", "scan"],
    ):
        (line,) = run(bare, *command, cwd=tmp_path, status=2).stderr.splitlines()
        assert "wakeline[server]" in line
