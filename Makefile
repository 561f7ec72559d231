PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Each worker runs a control plane of its own.
WORKERS ?= 2

.PHONY: test demo lint image-test bench faults soak model-check fuzz

test: $(VENV)/.installed
	$(BIN)/python -m pytest -n $(WORKERS) $(ARGS)

# `make demo ARGS=--keep` leaves the API server and the webhook running.
demo: $(VENV)/.installed
	$(BIN)/python -m tests.demo $(ARGS)

# With Docker, or else buildah. Where no base image can be pulled: `make image-test ARGS=--bootstrap=bookworm`.
image-test: $(VENV)/.installed
	$(BIN)/python -m tests.image $(ARGS)

# See docs/performance.md. One part: `make bench ARGS="--only cpu"`.
bench: $(VENV)/.installed
	$(BIN)/python -m benchmarks $(ARGS)

# The installed chart under load; see docs/faults.md. About 4 and 11 minutes.
faults soak: $(VENV)/.installed
	$(BIN)/python -m benchmarks.$@ $(ARGS)

# See docs/correctness.md. `make model-check ARGS="--steps 40 --seed 5"` plays one history.
model-check: $(VENV)/.installed
	$(BIN)/python -m tests.model $(ARGS)

fuzz: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet -e '.[fuzz]'
	$(BIN)/python -m tests.fuzz $(ARGS)

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict webhook
	$(BIN)/lint-imports

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -e '.[dev]'
	touch $@
