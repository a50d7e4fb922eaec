PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test check format bench monkey screenshots docs wheel

run: .venv/app.installed
	$(BIN)/barb-tui $(ARGS)

# With bytecode kept, the commands that the tests start don't each parse all of Barb again.
test: .venv/dev.installed
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal $(ARGS)

check: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/dev.installed
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

bench: .venv/bench.installed
	TQDM_DISABLE=1 $(BIN)/python -m benchmarks.speed

monkey: .venv/dev.installed
	$(BIN)/python -m harness.monkey $(ARGS)

screenshots: .venv/dev.installed
	$(BIN)/python -m scripts.screenshots

docs: .venv/dev.installed
	$(BIN)/python -m scripts.function_table > docs/functions.md
	$(BIN)/python -m scripts.figure_table > docs/figures.md
	$(BIN)/python -m scripts.contract_schema > docs/contract.schema.json

wheel: .venv/dev.installed
	scripts/check_wheel.sh

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/app.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
