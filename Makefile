# Each target sets up what it needs, under .tools and .venv.
PYTHON ?= python3
UV = .tools/uv
RUN = $(UV) run --quiet --frozen --python $(PYTHON)

.PHONY: demo test lint scenarios yardstick wheel

demo: $(UV)
	@$(RUN) --no-dev bash scripts/demo.sh

test: $(UV)
	$(RUN) pytest -q -n 3

lint: $(UV)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports

# These two need root, and a Python and a checkout that every user can read.
scenarios: $(UV)
	$(RUN) tests/conformance/replay -j 6 $(or $(SCENARIOS),tests/conformance/scenarios/*.t)

yardstick: $(UV)
	$(RUN) benchmarks/yardstick $(or $(SUITE),small)

wheel: $(UV)
	$(UV) build --wheel --python $(PYTHON)

$(UV):
	@$(PYTHON) scripts/get_uv.py $@
