PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# Options for `make run`, `make up` or `make test`, such as ARGS="--data tables".
ARGS ?=

export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: run up test test-installs lint bench bench-study setup java clean

run: setup
	@$(BIN)/dendroflow study $(ARGS)

up: setup
	@exec $(BIN)/dendroflow up $(ARGS)

# Three workers suit two cores, since many tests wait for a server. tests/conftest.py sets the order.
# Idle threads of BLAS and OpenMP would spin on cores that the other workers need.
test: export OPENBLAS_THREAD_TIMEOUT := 4
test: export OMP_WAIT_POLICY := passive
test: export PYTHONDONTWRITEBYTECODE :=
test: setup
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder --durations=25 $(ARGS)

# Installs the package in fresh environments, which takes too long for every change.
test-installs: setup
	$(BIN)/pytest tests/installs/check_*.py $(ARGS)

# The secrets of docker-compose.yaml. An existing file is never replaced.
.env:
	@umask 077 && $(PYTHON) scripts/make-env > $@.new && mv $@.new $@
	@mkdir -p data configs
	@echo "Wrote .env. Log in as admin, with its ADMIN_PASSWORD."

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	$(BIN)/python -m benchmarks.trees headline
	$(BIN)/python -m benchmarks.paper_algorithm

bench-study: setup
	$(BIN)/python -m benchmarks.study

setup: java $(VENV)/.installed

java: | $(BIN)/pip
	@scripts/ensure-java $(abspath $(VENV))

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Dendroflow needs Python 3.11 or later. Name one: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

# pip would byte-compile on one core, with the packages' tests. A few of their files never compile.
$(VENV)/.installed: requirements.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile -r requirements.txt -e '.[service]'
	@$(BIN)/python -W ignore -m compileall -qq -j 0 -x /tests/ $(VENV)/lib include || true
	@touch $@

clean:
	rm -rf $(VENV) .tools .hypothesis .import_linter_cache .mypy_cache .pytest_cache .ruff_cache
	find . -name __pycache__ -prune -exec rm -rf {} +
