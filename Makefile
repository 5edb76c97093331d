PYTHON ?= python3
BIN := .venv/bin

# The tests and the benchmark start hundreds of processes, which should not each compile the source.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench chaos schemas

demo: .venv/.run
	@$(BIN)/toolrelay demo

test: .venv/.dev
	$(BIN)/pytest -q -n 3 --dist loadfile $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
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
