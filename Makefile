PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint

demo: .venv/.installed
	@$(BIN)/lightbin demo

test: lint
	$(BIN)/pytest --numprocesses 3 --dist worksteal

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 15) else \
		"lightbin needs Python 3.15 or later: try make PYTHON=python3.15")'
	@echo "Installing lightbin into .venv"
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(INSTALL) --only-binary :all: --editable '.[libp2p,numba,plots]'
	@sh scripts/install-libp2p.sh .venv --constraint constraints.txt || true
	@touch $@

.venv/.installed-dev: .venv/.installed
	@$(INSTALL) --only-binary :all: --editable '.[dev]'
	@touch $@
