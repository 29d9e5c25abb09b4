# Each target sets up .venv by itself. All it needs is Python 3.10 to 3.14: for 3.15, aiokafka 0.14 has no wheels.
PYTHON ?= python3
BIN := .venv/bin
# uv builds the editable install again whenever a source file is added, so it runs every time.
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraints constraints.txt --editable '.[server]'
WAREHOUSES := bigquery,databricks,snowflake,trino
# Each worker starts servers of its own. Tests wipe Neo4j, so one that is given to them can't be shared.
WORKERS ?= $(if $(WAKELINE_TEST_NEO4J),0,2)
PYTEST := $(BIN)/pytest --numprocesses $(WORKERS) --dist loadgroup
# Trust the system's certificates, as a proxy needs.
export UV_SYSTEM_CERTS ?= true
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo install dev test test-slow test-neo4j-2026 test-airflow test-judges lint constraints

demo: install
	@$(BIN)/wakeline demo

install: $(BIN)/uv
	@$(INSTALL)

dev: $(BIN)/uv
	@$(INSTALL) --group dev --editable '.[$(WAREHOUSES)]'

test: dev
	$(PYTEST) $(ARGS)

test-slow: dev node_modules
	$(PYTEST) -m slow $(ARGS)

# Those that write the most kinds of row and ask the most questions. ARGS=tests/sinks adds the rest.
test-neo4j-2026: dev
	WAKELINE_TEST_NEO4J_2026=1 $(BIN)/pytest tests/queries/impact/test_impact.py tests/queries/test_questions.py \
		tests/sinks/alerts/test_searches.py tests/sinks/alerts/incidents/test_incidents.py $(ARGS)

test-airflow: dev
	$(BIN)/pytest -m airflow $(ARGS)

# Most of an hour, so it is not in CI. Run it after changing domain/sql/ or producers/python/.
test-judges: dev
	$(BIN)/pytest -m judge $(ARGS)

lint: dev node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	node_modules/.bin/biome check --error-on-warnings
	node_modules/.bin/tsc

# The page's linter, type checker and accessibility rules. Only `lint` and `test-slow` need Node.
node_modules: package.json
	npm install --silent --no-package-lock --no-audit --no-fund
	@touch $@

# Pins what pyproject.toml newly asks for. With ARGS=--upgrade, moves every pin.
constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --group dev --universal --python-version 3.10 \
		--no-header --no-annotate --output-file constraints.txt $(ARGS)

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 10) <= sys.version_info < (3, 15) and "wakeline needs Python 3.10 to 3.14: set PYTHON")'
	@echo "Setting up .venv" >&2
	@$(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
