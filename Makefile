# The newest Python that torch has wheels for. A still newer python3 would fail to install it.
PYTHON ?= $(or $(firstword $(foreach minor,14 13 12 11,$(shell python3.$(minor) -c 'import ensurepip, sys; print(sys.executable)' 2>/dev/null))),python3)
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: audit calibration fuzz test lint bench test-slow

audit: $(INSTALLED)
	$(BIN)/selfreport audit --preset quick

# From scratch, for a resumed run would keep the verdicts of older code.
calibration: $(INSTALLED)
	rm -rf runs/shipped-calibration
	$(BIN)/selfreport calibrate --preset standard --seed 0 --out runs/shipped-calibration
	$(BIN)/python -c "import selfreport, selfreport.report.limits as l; l.write_limits(selfreport.open_run('runs/shipped-calibration'))"

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest --ignore tests/slow --numprocesses 2 --dist loadfile

test-slow: $(INSTALLED)
	$(BIN)/pytest tests/slow

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

fuzz: $(INSTALLED)
	$(BIN)/python benchmarks/fuzz.py

bench: $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[bench]"
	$(BIN)/python benchmarks/run.py

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
