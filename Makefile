PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
CORE_INSTALLED := .venv/.core-installed
MYPY := .venv/mypy/bin/mypy
LOWEST := .venv/lowest
SPARK := .venv/spark
APT_INSTALL = $(if $(filter 0,$(shell id -u)),,sudo) sh -c 'apt-get update -qq && apt-get install -y -qq --no-install-recommends $$0'
PIP_INSTALL := -m pip install --quiet --disable-pip-version-check
# pip compiles all but an editable package. Where Python may not write bytecode, each command would compile it again.
COMPILE := $(BIN)/python -m compileall -q event_pipeline

.PHONY: install test test-long test-lowest test-spark test-ceph lint demo bench

install: $(INSTALLED)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

$(CORE_INSTALLED): pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python $(PIP_INSTALL) --constraint constraints.txt --editable .
	$(COMPILE)
	@touch $@

$(INSTALLED): pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python $(PIP_INSTALL) --constraint constraints.txt --editable '.[dev]'
	$(COMPILE)
	@touch $@ $(CORE_INSTALLED)

# It has an environment of its own, since it needs a later pathspec than dbt allows.
$(MYPY): $(INSTALLED)
	$(PYTHON) -m venv .venv/mypy
	.venv/mypy/bin/python $(PIP_INSTALL) mypy==2.5.0 "$$(grep '^pydantic==' constraints.txt)"
	@touch $@

test: install
	$(BIN)/pytest --numprocesses 2

test-long: install
	EVENT_PIPELINE_LONG=1 $(BIN)/pytest event_pipeline_tests/faults/test_model.py

# Each direct dependency at the lowest version that pyproject.toml allows. TESTS narrows the run.
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python $(PIP_INSTALL) uv==0.14.0
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable '.[dev,bench]'
	$(LOWEST)/bin/pytest $(TESTS)

# The second Python package holds Iceberg's jars.
$(SPARK)/.installed:
	command -v java >/dev/null || $(APT_INSTALL) default-jre-headless
	test -e /usr/share/java/sqlite-jdbc.jar || $(APT_INSTALL) libxerial-sqlite-jdbc-java
	$(PYTHON) -m venv $(SPARK)
	$(SPARK)/bin/python $(PIP_INSTALL) pyspark==3.5.10 snowpark-connect-deps-iceberg==1.0.3
	@touch $@

test-spark: install $(SPARK)/.installed
	EVENT_PIPELINE_TEST_SPARK=$(abspath $(SPARK))/bin/python $(BIN)/pytest event_pipeline_tests/spark

test-ceph: install
	which radosgw ceph-mon ceph-osd >/dev/null || $(APT_INSTALL) 'radosgw ceph-mon ceph-osd'
	ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || $(APT_INSTALL) postgresql
	EVENT_PIPELINE_TEST_CEPH=1 .ci/with-postgres $(BIN)/pytest event_pipeline_tests/ceph

lint: $(MYPY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(MYPY) --python-executable $(BIN)/python
	$(BIN)/lint-imports

bench: install
	$(BIN)/python $(PIP_INSTALL) --editable '.[bench]'
	$(BIN)/python benchmarks/load/run.py $(BENCH)

demo: $(CORE_INSTALLED)
	@$(BIN)/event-pipeline demo
