PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
ARGS ?= wordcount README.md --format text --lowercase -o build/flink-words.csv --overwrite

.PHONY: demo test docs reference lint flink benchmark

demo: $(INSTALLED)
	$(BIN)/beam-patterns join examples/orders.csv examples/users.csv --on user_id \
		-o build/demo/orders.parquet --overwrite
	$(BIN)/beam-patterns summarize build/demo/orders.parquet --by city \
		--agg count --agg sum:total --agg median:total
	$(BIN)/python examples/top_cities.py

test: $(INSTALLED)
	$(BIN)/pytest -q -n 2 --dist worksteal --ignore tests/docs

docs: $(INSTALLED)
	$(BIN)/pytest -q -n 2 --dist worksteal tests/docs

reference: $(INSTALLED)
	$(BIN)/python -m tests.docs.reference > docs/reference.md

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

flink: $(INSTALLED)
	$(BIN)/beam-patterns-flink $(BIN)/beam-patterns $(ARGS)

benchmark: $(INSTALLED)
	$(BIN)/python -m tests.benchmarks

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
