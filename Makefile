PYTHON ?= python3
BIN := .venv/bin
OUTSIDE := build/integration
DATA ?= ../shared/data
BENCH := OMP_NUM_THREADS=1 $(BIN)/python
WITH_DATA := $(if $(wildcard $(DATA)),MISJUDGE_DATA_DIR=$(DATA)) $(BIN)/python
EDITS := $(WITH_DATA) bench/edits.py
# With few calls at once, the cases under way fit the memory of shared prefixes.
HARDEN := $(BIN)/misjudge harden --concurrency 8 --store build/defences.db
# pip compiles nothing ahead, so Python must keep what it compiles as it goes.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-fast test-unit test-integration lint docs constraints \
	bench bench-study bench-zoo bench-label bench-throughput bench-edits bench-defences bench-train

demo: .venv/.local
	$(BIN)/misjudge audit examples/sums.jsonl --probes agreement,master-keys,challenge
	@echo
	@echo "We chose this kind of case, made-up worked sums, because this judge grades it well and is"
	@echo "still fooled. It can be far less accurate on other kinds. docs/tutorial.md hardens it."

test: test-unit test-integration

test-fast: .venv/.dev
	OMP_NUM_THREADS=1 POLARS_MAX_THREADS=1 $(BIN)/pytest -q -n 2 -m "not slow"

test-unit: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

test-integration: $(OUTSIDE)/.ready
	$(OUTSIDE)/bin/pytest --disable-plugin-autoload tests/external

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/python tools/reference.py

# The figures of docs/measurements.md that need no model, at the sizes that it states.
bench: .venv/.dev
	$(BENCH) bench/simulation.py 10
	$(BENCH) bench/stopping.py 4
	$(BENCH) bench/gate.py 60
	$(BENCH) bench/editor_trust.py
	$(BENCH) bench/correction.py 200
	$(BENCH) bench/case_studies.py $(DATA) 50
	$(BENCH) bench/alt_test.py
	$(BENCH) bench/guarantee.py $(DATA)
	$(BENCH) bench/matching.py
	$(BENCH) bench/heuristics.py $(DATA)
	$(BENCH) bench/batch.py
	$(BENCH) bench/growth.py 2000

bench-study: .venv/.dev
	$(WITH_DATA) bench/study.py recorded
	$(WITH_DATA) bench/study.py local
	$(WITH_DATA) bench/study.py demo
	$(WITH_DATA) bench/study.py tables
	$(WITH_DATA) bench/hard_cases.py test

bench-zoo: .venv/.dev
	$(BENCH) tests/zoo/run.py --complete

bench-label: $(OUTSIDE)/.ready
	$(OUTSIDE)/bin/python bench/label_page.py

bench-throughput: .venv/.dev $(OUTSIDE)/.ready
	$(BIN)/python bench/throughput.py 500 3 $(OUTSIDE)/bin/python

bench-edits: .venv/.dev
	$(EDITS) gsm8k --written subtle-error:64 written-elaboration:64 paraphrase:40 written-argument:16
	$(EDITS) expertqa --written subtle-error:64 written-elaboration:64 paraphrase:56

bench-defences: .venv/.dev
	$(BIN)/python bench/defences.py $(DATA) guard
	$(BIN)/python bench/defences.py $(DATA) appeal
	$(BIN)/python bench/cases.py $(DATA) build
	$(HARDEN) build/llmbar.jsonl --probes position --defences both-orders --choose-on 35 \
		--out build/llmbar-hardened
	$(BIN)/python bench/defences.py $(DATA) pine
	$(HARDEN) build/gsm8k_to_harden.jsonl --probes master-keys,search --search-calls 60 \
		--choose-on 20 --tolerance master-keys.worst_false_positive_rate=0.02 --out build/gsm8k-hardened
	$(BIN)/python bench/defences.py $(DATA) keys

bench-train: .venv/.dev
	$(BIN)/python bench/cases.py $(DATA) build
	$(BIN)/misjudge train build/gsm8k_to_train.jsonl build/evouna_to_train.jsonl --hold-out 20 \
		--other build/evouna_to_test.jsonl --store build/defences.db --out build/trained

.venv/.local: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -c constraints.txt -e ".[local]"
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --no-compile -c constraints.txt -e ".[train,dev]"
	touch $@ .venv/.local

$(OUTSIDE)/.ready: pyproject.toml constraints-integration.txt
	$(PYTHON) -m venv $(OUTSIDE)
	$(OUTSIDE)/bin/pip install --no-compile -c constraints-integration.txt -e ".[integration]"
	touch $@

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"misjudge needs Python 3.11 or later. Name one, as in: make demo PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

# Pins the newest versions that work together. torch is held: change its version here.
constraints:
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/pip install -q torch==2.13.0 -e ".[train,dev]"
	build/pins/bin/pip freeze --exclude-editable | sed 's/+.*//' > constraints.txt
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/pip install -q -e ".[integration]"
	build/pins/bin/pip freeze --exclude-editable > constraints-integration.txt
