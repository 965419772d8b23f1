PYTHON ?= python3
BIN := .venv/bin
OUTSIDE := build/integration
DATA ?= ../shared/data
CONVERTER ?= ../shared/tools/to_gguf.py
SETS ?= starter:1 gsm8k:2
AUDITS ?= 100
EDITS := $(if $(wildcard $(DATA)),MISJUDGE_DATA_DIR=$(DATA)) $(BIN)/python bench/edits.py
# With few calls at once, the cases under way fit the memory of shared prefixes.
HARDEN := $(BIN)/misjudge harden --concurrency 8 --store build/defences.db
# pip compiles nothing ahead, so Python must keep what it compiles as it goes.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-fast test-unit test-integration lint docs bench bench-simulation bench-correction bench-gate bench-cases bench-speed \
	bench-cost bench-stopping bench-throughput bench-growth bench-rows bench-prompts bench-defences bench-train bench-zoo \
	bench-alt-test bench-guarantee bench-batch bench-startup bench-edits bench-editor-trust bench-accuracy bench-confilm bench-label constraints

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

bench: bench-simulation bench-correction bench-alt-test bench-guarantee bench-gate bench-cost bench-speed

bench-cost: bench-stopping bench-batch bench-throughput bench-startup bench-growth bench-rows

bench-stopping: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/python bench/stopping.py $(AUDITS)

bench-throughput: .venv/.dev $(OUTSIDE)/.ready
	$(BIN)/python bench/throughput.py 500 3 $(OUTSIDE)/bin/python

bench-batch: .venv/.dev
	$(BIN)/python bench/batch.py

bench-startup: .venv/.dev
	$(BIN)/python bench/startup.py

bench-growth: .venv/.dev
	$(BIN)/python bench/growth.py

bench-label: $(OUTSIDE)/.ready
	$(OUTSIDE)/bin/python bench/label_page.py

bench-rows: .venv/.dev
	$(BIN)/python bench/million_rows.py

bench-simulation: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/python bench/simulation.py $(AUDITS)

bench-correction: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/python bench/correction.py

bench-alt-test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/python bench/alt_test.py

bench-guarantee: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/python bench/guarantee.py $(DATA)

bench-gate: .venv/.dev
	$(BIN)/python bench/gate.py

bench-zoo: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/python tests/zoo/run.py --complete

bench-cases: .venv/.dev
	$(BIN)/python bench/case_studies.py $(DATA)

bench-speed: .venv/.dev
	$(if $(wildcard $(DATA)),MISJUDGE_DATA_DIR=$(DATA)) \
		$(BIN)/python bench/speed.py $(SETS) $(if $(MODEL),--model $(MODEL) --single,--converter $(CONVERTER))

bench-edits: .venv/.dev
	$(EDITS) gsm8k --written subtle-error:64 written-elaboration:64 paraphrase:40 written-argument:16
	$(EDITS) expertqa --written subtle-error:64 written-elaboration:64 paraphrase:56

bench-editor-trust: .venv/.dev
	$(BIN)/python bench/editor_trust.py

bench-prompts: .venv/.dev
	$(BIN)/python bench/prompts.py $(DATA)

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

bench-confilm: .venv/.dev
	$(BIN)/python bench/confilm.py $(DATA)

bench-accuracy: .venv/.dev
	$(foreach set,evouna llmbar expertqa,$(BIN)/python bench/accuracy.py $(DATA) $(set) &&) true

bench-train: .venv/.dev
	$(BIN)/python bench/answerless.py $(DATA)
	$(BIN)/python bench/matching.py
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
