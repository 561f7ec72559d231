PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Each worker runs a control plane of its own.
WORKERS ?= 2

.PHONY: test quick demo lint image-test bench faults soak upgrade twin side-by-side peers fuzz

# The tests start the package some hundred times, so its bytecode is written first.
test: $(VENV)/.installed
	$(BIN)/python -m compileall -q webhook
	$(BIN)/python -m pytest -n $(WORKERS) --dist worksteal $(ARGS)

# The unit tests and the scenarios on the offline model. It needs no cluster.
quick: $(VENV)/.installed
	$(BIN)/python -m pytest -n $(WORKERS) tests/unit $(ARGS)

# `make demo ARGS=--keep` leaves a cluster running with the chart installed, on which to try the manual.
demo: $(VENV)/.installed
	$(BIN)/python -m tests.demo $(ARGS)

# With Docker, or else buildah. Where no base image can be pulled: `make image-test ARGS=--bootstrap=bookworm`.
image-test: $(VENV)/.installed
	$(BIN)/python -m tests.image $(ARGS)

# See docs/performance.md. One part: `make bench ARGS="--only cpu"`.
bench: $(VENV)/.installed
	$(BIN)/python -m benchmarks $(ARGS)

# The installed chart under load; see docs/faults.md. About 3, 11 and 2 minutes.
faults soak upgrade: $(VENV)/.installed
	$(BIN)/python -m benchmarks.$@ $(ARGS)

# Holds of each released commit, with its replica beside today's. It needs the Git history.
side-by-side: $(VENV)/.installed
	$(BIN)/python -m benchmarks.side_by_side

# Each history with and without the webhook; see docs/correctness.md.
twin: $(VENV)/.installed
	$(BIN)/python -m tests.twin $(ARGS)

# The real Flagger, kapp, Flux and ACK: `make peers PEERS=DIRECTORY`. See docs/peers.md.
peers: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet -e '.[peers]'
	$(BIN)/python -m tests.peers "$(PEERS)" $(ARGS)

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
