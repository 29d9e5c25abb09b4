"""A real Superset on loopback, with its own metadata in SQLite."""

import os
import secrets
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.environments import environment
from tests.support import wait_until
from wakeline.local_state import free_port

# Superset forgets to ask for rich and cachetools, and fails with the newest Flask-Caching.
SUPERSET = (
    "apache-superset==6.1.0",
    "rich==13.*",
    "cachetools",
    "flask-caching==2.3.1",
    "cachelib==0.13.0",
    "psycopg2-binary",
)
PASSWORD = "superset-password"
_SETUP = f"""
from flask_migrate import upgrade
from superset.app import create_app
with create_app().app_context():
    from superset import appbuilder, security_manager as security
    upgrade()
    appbuilder.add_permissions(update_perms=True)
    security.sync_role_definitions()
    for user, role in (("admin", "Admin"), ("reader", "Alpha")):
        first_name, email = "finance" if user == "admin" else user, user + "@example.com"
        security.add_user(user, first_name, "team", email, security.find_role(role), "{PASSWORD}")
"""


@contextmanager
def superset():
    """Gives a client of its API, logged in as `admin`. The user `reader` may not see where a database is."""
    home, port = environment(*SUPERSET), free_port()
    with tempfile.TemporaryDirectory() as folder:
        settings = {"SECRET_KEY": secrets.token_hex(32), "WTF_CSRF_ENABLED": False, "TALISMAN_ENABLED": False}
        settings |= {"RATELIMIT_ENABLED": False, "FEATURE_FLAGS": {"ENABLE_TEMPLATE_PROCESSING": True}}
        Path(folder, "config.py").write_text("".join(f"{key} = {value!r}\n" for key, value in settings.items()))
        env = os.environ | {"SUPERSET_HOME": folder, "SUPERSET_CONFIG_PATH": f"{folder}/config.py"}
        subprocess.run([home / "bin/python", "-c", _SETUP], env=env, cwd=folder, check=True, capture_output=True)
        command = [home / "bin/gunicorn", "--bind", f"127.0.0.1:{port}", "--timeout=300", "superset.app:create_app()"]
        client = httpx.Client(base_url=f"http://127.0.0.1:{port}/api/v1/", trust_env=False, timeout=300)

        def log_in():
            assert process.poll() is None
            with suppress(httpx.HTTPError):
                login = {"username": "admin", "password": PASSWORD, "provider": "db"}
                return client.post("security/login", json=login).json()["access_token"]

        with subprocess.Popen(command, env=env, cwd=folder, stderr=subprocess.DEVNULL) as process, client:
            try:
                client.headers["Authorization"] = f"Bearer {wait_until(log_in, 'Superset to start', timeout=300)}"
                yield client
            finally:
                process.terminate()
