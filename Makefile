PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt

.PHONY: run test lint format bench study faults up down

run: .venv/.base  ## Serve on http://127.0.0.1:8000.
	$(BIN)/qstead serve

test: lint  ## Every check and test.
	$(BIN)/python -c 'from service.runs.warmup import warm_up; warm_up()'
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.dev
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

bench: .venv/.bench  ## Speed beside the peers. Needs wrk.
	$(BIN)/python -m benchmarks.speed $(ARGS)

study: .venv/.bench  ## The learning results and their figures.
	$(BIN)/python -m benchmarks.study $(ARGS)

faults: .venv/.dev  ## The long form of the fault harness.
	$(BIN)/python -m tests.faults $(ARGS)

up: .env  ## The API, a worker and Postgres, in Docker.
	docker compose up --build --detach --wait
	@echo 'Serving on http://127.0.0.1:8000; the keys are in .env'

down:
	docker compose down

.env:
	umask 077 && $(PYTHON) -c 'import secrets, sys; \
	[print(f"{name}={secrets.token_hex(24)}") for name in sys.argv[1:]]' \
	POSTGRES_PASSWORD QSTEAD_DATABASE_PASSWORD QSTEAD_READER_PASSWORD \
	QSTEAD_API_KEY QSTEAD_READ_KEY > $@

.DELETE_ON_ERROR:

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable . && touch $@

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[$*]' && touch $@
