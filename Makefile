PYTHON ?= python3
BIN := .venv/bin
LATEST := .venv/latest

# The libraries whose inner names toolrelay uses, and the tests that would notice a change in them.
INNER_LIBRARIES := aiohttp aio-pika aiormq pamqp jmespath langchain-core mcp
INNER_TESTS := tests/amqp tests/backends/http tests/backends/mcp tests/results tests/adapters/test_adapters.py tests/mcp/test_http.py tests/mcp/test_direct.py

# The tests and the benchmark start hundreds of processes, which should not each compile the source.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-fast test-latest lint bench chaos schemas

demo: .venv/.run
	@$(BIN)/toolrelay demo

test: .venv/.dev
	$(BIN)/pytest -q -n 3 --dist loadfile $(ARGS)

test-fast: .venv/.dev
	TOOLRELAY_TEST_CORPUS= $(BIN)/pytest -q -n 3 --dist loadgroup -rfE --no-broker -m "not slow" --hypothesis-profile quick $(ARGS)

test-latest: $(LATEST)/.dev
	$(LATEST)/bin/pip install -q --upgrade --no-warn-conflicts $(INNER_LIBRARIES)
	@$(LATEST)/bin/pip freeze | grep -i $(foreach library,$(subst -,.,$(INNER_LIBRARIES)),-e '^$(library)==')
	$(LATEST)/bin/pytest -q -n 2 --dist loadfile $(INNER_TESTS) $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/lint-imports

bench: .venv/.bench
	$(BIN)/python -m bench $(ARGS)

chaos: .venv/.dev
	$(BIN)/python -m tests.support.chaos $(ARGS)

schemas: .venv/.run
	$(BIN)/python -m devtools.schemas schemas

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing toolrelay into .venv"
	@$(BIN)/pip install -q -c constraints.txt -e .
	@touch $@

.venv/.dev .venv/.bench: .venv/.%: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing toolrelay and its $* tools into .venv"
	@$(BIN)/pip install -q -c constraints.txt -e '.[$*]'
	@touch $@

$(LATEST)/.dev: pyproject.toml constraints.txt
	@echo "Installing toolrelay and its dev tools into $(LATEST)"
	@$(PYTHON) -m venv $(LATEST)
	@$(LATEST)/bin/pip install -q --no-compile -c constraints.txt -e '.[dev]'
	@touch $@
