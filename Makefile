PYTHON ?= python3
BIN := .venv/bin
CPU_TORCH_INDEX ?= https://download.pytorch.org/whl/cpu

.PHONY: install demo test lint pytest

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
# On Linux, PyPI's torch brings 3 GB of CUDA libraries.
	@if [ "$$(uname)" = Linux ] && ! nvidia-smi > /dev/null 2>&1; then \
		$(BIN)/pip install --quiet --constraint constraints.txt --no-deps --retries 1 --timeout 10 \
			--index-url $(CPU_TORCH_INDEX) torch 2> /dev/null \
		|| echo "torch's CPU build is not at $(CPU_TORCH_INDEX), so pip takes its usual one."; \
	fi
	$(BIN)/pip install --quiet --constraint constraints.txt torch
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/pcct label examples/reviews.csv --categories food,service,ambience,price --teacher small \
		--group-by restaurant --date-column date --rating-column rating --output out/demo --overwrite

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint pytest

pytest: install
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder
