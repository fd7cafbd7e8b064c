PYTHON ?= python3
BIN := .venv/bin
TREE := build/tree/licensestream
FOLDERS := schema runtime licensing registries producers streams sinks gate

.PHONY: demo test quick lint types compiled cases models validate faults bench compose-smoke

demo: .venv/installed
	$(BIN)/licensestream demo --once

test: lint compiled
	$(BIN)/python -m tests.support.chromium
	$(BIN)/pytest -n 3 --dist worksteal

quick: .venv/dev-installed
	$(BIN)/pytest -n 2 --dist worksteal -m 'not servers and not faults'

cases: .venv/dev-installed
	$(BIN)/python -m tests.licensing.case_files

models: build/models/installed
	build/models/bin/python -m training.fit

validate: build/models/installed
	build/models/bin/python -m training.validate

faults: compiled
	$(BIN)/pytest -m faults -v --timeout 3600 tests/faults

bench: compiled
	$(BIN)/python -m benchmarks $(ARGS)

# Under a name and on ports of its own, so that it leaves a running stack and its volumes alone.
compose-smoke: SMOKE := WEB_PORT=28470 KAFKA_PORT=29092 POSTGRES_PORT=25432 docker compose -p licensestream-smoke
compose-smoke:
	$(SMOKE) up --build --wait --wait-timeout 600 \
	&& $(SMOKE) exec -T serve licensestream lookup Newtonsoft.Json@13.0.3 --json | grep '"classification": *"open_source"'; \
	status=$$?; [ $$status = 0 ] || $(SMOKE) logs --tail 30; $(SMOKE) down --volumes --rmi local; exit $$status

lint: .venv/dev-installed types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PYTHONPATH=build/tree $(BIN)/lint-imports --no-cache

# mypy and import-linter cannot follow the editable install's mapping, so they read a tree of links.
types: .venv/dev-installed
	@mkdir -p $(TREE)
	@find $(TREE) -maxdepth 1 -type l ! -exec test -e {} \; -delete
	@for path in app/* $(FOLDERS); do ln -sfn "$(CURDIR)/$$path" $(TREE)/; done
	$(BIN)/mypy -p licensestream

# As an install would. Where Python may write no bytecode, each process that a test starts would compile it all again.
compiled: .venv/dev-installed
	@$(BIN)/python -m compileall -q app $(FOLDERS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/dev-installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ .venv/installed

# An environment of its own, because nothing else needs these libraries.
build/models/installed: pyproject.toml
	$(PYTHON) -m venv build/models
	build/models/bin/pip install --quiet --editable '.[models]'
	@touch $@
