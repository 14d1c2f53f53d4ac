PYTHON ?= python3
BIN := .venv/bin
DEMO := --config examples/ecommerce-demo/assertflow.yaml
SEEDS ?= 10000
LOWEST := .venv/lowest
LOWEST_TESTS ?= tests/cli tests/config tests/end_to_end/test_functions.py tests/test_redrive.py \
	tests/report/test_command.py tests/checks/test_plain.py

.PHONY: setup demo test test-skipped test-lowest lint simulate bench lock

setup: .venv/.dev

demo: .venv/.product
	rm -rf .demo
	$(BIN)/assertflow replay --from examples/ecommerce-demo/export $(DEMO)
	$(BIN)/assertflow status --environment production $(DEMO) || test $$? = 1  # the example has failing checks
	$(BIN)/assertflow status --table finance.cash_by_day $(DEMO) || test $$? = 1
	$(BIN)/assertflow status --table shop.raw_stock $(DEMO)
	$(BIN)/assertflow report --output .demo/report.html $(DEMO)

test: .venv/.dev
	$(BIN)/pytest -n auto

# The tests that `HIDE_TOOLS=1 make test` skipped.
test-skipped: .venv/.dev
	REQUIRE_TOOLS=1 $(BIN)/pytest -n auto @.skipped-tests

# The main paths, on the lowest version of each dependency that pyproject.toml allows and that has a wheel.
test-lowest: | $(BIN)/uv
	$(BIN)/uv venv -q --clear -p $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile -q -p $(LOWEST) --resolution lowest-direct --only-binary :all: --extra bigquery \
		pyproject.toml > $(LOWEST)/versions.txt
	$(BIN)/uv pip install -q -p $(LOWEST) -c $(LOWEST)/versions.txt -e '.[dev]' --compile-bytecode
	$(LOWEST)/bin/pytest -n auto $(LOWEST_TESTS)

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

simulate: .venv/.dev
	$(BIN)/python -m tests.simulation $(SEEDS)

bench: .venv/.dev
	$(BIN)/python -m compileall -q shared
	$(BIN)/python -m benchmarks.connector
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.health
	$(BIN)/python -m benchmarks.reads
	$(BIN)/python -m benchmarks.api
	$(BIN)/python -m benchmarks.alerts
	$(BIN)/python -m benchmarks.fortnight
	$(BIN)/python -m benchmarks.monitors
	$(BIN)/python -m benchmarks.engine
	$(BIN)/python -m benchmarks.report

lock: .venv/.dev
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --extra dev -o constraints.txt
	$(BIN)/uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate \
		-c constraints.txt functions/requirements.in -o functions/requirements.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt uv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install -q -p .venv -c constraints.txt -e '.[checks]' --compile-bytecode
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/uv
	$(BIN)/uv pip install -q -p .venv -c constraints.txt -e '.[dev]' --compile-bytecode
	touch $@
