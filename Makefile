PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
MYPY := .venv/mypy/bin/mypy

.PHONY: install test lint demo bench

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed, as in: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@

# It has an environment of its own, since it needs a later pathspec than dbt allows.
$(MYPY): $(INSTALLED)
	$(PYTHON) -m venv .venv/mypy
	.venv/mypy/bin/python -m pip install --quiet --disable-pip-version-check mypy==2.5.0 "$$(grep '^pydantic==' constraints.txt)"
	@touch $@

test: install
	$(BIN)/pytest --numprocesses 2

lint: $(MYPY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(MYPY) --python-executable $(BIN)/python
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[bench]'
	$(BIN)/python benchmarks/load/run.py $(BENCH)

demo: install
	@$(BIN)/event-pipeline demo
