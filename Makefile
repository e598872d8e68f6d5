PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
TARGETS ?= dialects framing readers report
FUZZ_SECONDS ?= 600

.PHONY: demo test test-slow test-stack lint bench fuzz clean

demo: $(READY)
	$(BIN)/python -m examples.demo $(ARGS)

test: $(READY)
	$(BIN)/pytest -q $(ARGS)

test-slow: $(READY)
	$(BIN)/pytest -q -m slow $(ARGS)

test-stack: $(READY)
	$(BIN)/uv pip install -q --python $(BIN)/python --group stack
	$(BIN)/pytest -q -m stack tests/stack $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(READY)
	$(BIN)/python -m benchmarks.overhead $(ARGS)

fuzz: $(READY)
	$(BIN)/uv pip install -q --python $(BIN)/python --group fuzz
	for target in $(TARGETS); do $(BIN)/python -m fuzz.$$target -max_total_time=$(FUZZ_SECONDS) || exit; done

clean:
	rm -rf .venv .envs build dist

$(READY): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q uv
	$(BIN)/uv pip install -q --python $(BIN)/python -e '.[auto,proxy,report]' --group dev
	touch $@
