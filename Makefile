# Each target installs what it needs into .venv.
PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test test-model test-editors lint extension dist benchmark

demo: .venv/local.stamp
	$(BIN)/gepa-lsp optimize examples/triage/triage.prompt

test: .venv/dev.stamp
	$(BIN)/pytest -n auto --dist worksteal

test-model: .venv/dev.stamp .venv/local.stamp
	$(BIN)/pytest --cold -m model

test-editors: .venv/dev.stamp extension
	$(BIN)/pytest -m editors -n 2 --dist loadgroup

lint: .venv/dev.stamp .venv/local.stamp vscode-client/node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	cd vscode-client && npm run check

# The .vsix carries the server's wheel.
extension: vscode-client/node_modules | .venv/pyvenv.cfg
	rm -f vscode-client/dist/*.whl
	$(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir vscode-client/dist .
	cd vscode-client && npm run package

dist: .venv/dev.stamp extension
	$(BIN)/python -m build
	$(BIN)/gepa-lsp schema > dist/gepa.schema.json

benchmark: .venv/dev.stamp
	$(BIN)/python -m benchmarks

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

# The stem is the name of an extra in pyproject.toml.
.venv/%.stamp: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@

vscode-client/node_modules: vscode-client/package.json
	cd vscode-client && npm install --no-package-lock --no-audit --no-fund
	touch $@
