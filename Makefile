# Each target sets up what it needs, under .tools and .venv.
PYTHON ?= python3
UV = .tools/uv
RUN = $(UV) run --quiet --frozen --python $(PYTHON)

.PHONY: demo test cluster faults lint scenarios yardstick wheel

demo: $(UV)
	@$(RUN) --no-dev bash scripts/demo.sh

test: $(UV)
	$(RUN) pytest -q -n 3 --ignore tests/cluster

lint: $(UV)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports

# These need root, and a Python and a checkout that every user can read. The first two need nats-server, PostgreSQL and nft.
cluster: $(UV)
	$(RUN) pytest -q -n 3 --dist loadfile tests/cluster

faults: $(UV)
	$(RUN) python tests/faults/run.py --seed $(or $(SEED),1) --faults $(or $(FAULTS),200)

scenarios: $(UV)
	$(RUN) tests/conformance/replay -j 6 $(or $(SCENARIOS),tests/conformance/scenarios/*.t)

yardstick: $(UV)
	$(RUN) benchmarks/yardstick $(or $(SUITE),small)

wheel: $(UV)
	$(UV) build --wheel --python $(PYTHON)

$(UV):
	@$(PYTHON) scripts/get_uv.py $@
