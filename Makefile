# Each target builds .venv first, with the versions in requirements.txt.
PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements.txt
GIN ?= gin/gscan_no_erl.gin
CORE := .venv/.core
EVERYTHING := .venv/.everything

.PHONY: run install test lint docs

# The core comes from wheels alone. A config that needs an extra says so: `make install` adds them.
run: $(CORE)
	$(BIN)/python -m zoo.run --gin $(GIN) $(ARGS)

install: $(EVERYTHING)

test: $(EVERYTHING)
	$(BIN)/python -m pytest -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: $(EVERYTHING)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(EVERYTHING)
	$(BIN)/python docs/refresh.py

$(CORE): requirements.txt setup.cfg
	$(PYTHON) -m venv .venv
	$(PIP) --only-binary :all: --editable .
	touch $@

$(EVERYTHING): $(CORE)
	$(PIP) --editable '.[bench,demos,dev,minigrid,play,ray,room,wandb]'
	touch $@
