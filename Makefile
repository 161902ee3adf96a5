PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: help setup demo test lint kafka faults chaos lowest scores ablations bench bench-rest

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-10s %s\n", $$1, $$2}' Makefile

setup: .venv/.dev ## Build .venv, with the tools for development

demo: .venv/.product ## Run everything on an embedded broker; Ctrl-C stops it
	@exec $(BIN)/semiblind demo $(ARGS)

test: .venv/.dev ## Run the tests, with the quick fault cases
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow_fault" --ignore tests/chaos $(ARGS)

lint: .venv/.dev ## Run ruff, the layer check and strict mypy
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
	$(BIN)/mypy benchmarks tools

kafka: ## Run Apache Kafka on 127.0.0.1:9092 (needs Java 17 and Maven)
	@exec $(PYTHON) -m tools.local_kafka

faults: .venv/.dev ## Run every fault case on Apache Kafka, and print what each lost
	$(BIN)/pytest tests/faults $(ARGS)
	$(BIN)/pytest -m slow_fault --ignore tests/faults --ignore tests/chaos $(ARGS)

chaos: .venv/.dev ## Put both apps on three brokers through 100 random faults
	$(BIN)/pytest tests/chaos $(ARGS)

lowest: .venv/.dev ## Run the tests with the lowest declared version of each dependency
	$(BIN)/python -m tools.lowest_versions $(ARGS)

scores: .venv/.dev ## Score both learners on every world, and write the tables of docs/results.md
	$(BIN)/python -m tools.scores $(ARGS)

ablations: .venv/.dev ## Score both learners without each of their mechanisms
	$(BIN)/python -m tools.scores mechanisms evidence

bench: .venv/.bench ## Measure against other ways to write the apps
	$(BIN)/python -m benchmarks $(ARGS)

bench-rest: .venv/.dev ## Time every other interface, and a worker at full size
	$(BIN)/python -m benchmarks.interfaces $(ARGS)
	$(BIN)/python -m benchmarks.at_size

.venv/.product: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed; name one with PYTHON=")'
	@echo "Installing into .venv, which takes a minute or two."
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(INSTALL) -e .
	@touch $@

.venv/.dev: .venv/.product
	$(INSTALL) -e '.[dev]'
	@touch $@

# Quix Streams needs older versions of two of our libraries, so it gets an environment of its own.
.venv/.bench: .venv/.dev
	$(PYTHON) -m venv .venv/quix
	.venv/quix/bin/python -m pip install --quiet --disable-pip-version-check \
		$$(grep -iE '^(numpy|quixstreams|scikit-learn|scipy)==' constraints.txt)
	@touch $@
