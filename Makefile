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
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else \
		"lightbin needs Python 3.11 or later: try make PYTHON=python3.11")'
	@echo "Installing lightbin into .venv"
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(INSTALL) --only-binary :all: --editable '.[numba,plots]'
	@$(INSTALL) --editable '.[libp2p]' > .venv/libp2p.log 2>&1 && $(BIN)/pip show --quiet libp2p 2> /dev/null \
		|| sh scripts/why-no-libp2p.sh .venv/libp2p.log $(BIN)/python
	@touch $@

.venv/.installed-dev: .venv/.installed
	@$(INSTALL) --only-binary :all: --editable '.[dev]'
	@touch $@
