# Each target sets up what it needs, under .tools and .venv.
PYTHON ?= python3
UV = .tools/uv
RUN = $(UV) run --quiet --frozen --python $(PYTHON)

.PHONY: demo test ecosystem cluster faults fuzz soak lint scenarios yardstick wheel

demo: $(UV)
	@$(RUN) --no-dev bash scripts/demo.sh

test: $(UV)
	$(RUN) pytest -q -n 3 --ignore tests/cluster --ignore tests/ecosystem

# Other people's programs get an environment of their own. Little of their code is used, so it is not compiled ahead.
ecosystem: $(UV)
	UV_PROJECT_ENVIRONMENT=$(or $(UV_PROJECT_ENVIRONMENT),.tools/venv)-ecosystem \
		$(RUN) --no-dev --group ecosystem --no-compile-bytecode pytest -q -n 3 tests/ecosystem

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

fuzz: $(UV)
	$(RUN) --with atheris python tests/fuzz/run.py $(or $(FUZZ_SECONDS),60) $(TARGETS)

soak: $(UV)
	$(RUN) python benchmarks/soak.py --minutes $(or $(MINUTES),60)

scenarios: $(UV)
	$(RUN) tests/conformance/replay -j 6 $(or $(SCENARIOS),tests/conformance/scenarios/*.t)

yardstick: $(UV)
	$(RUN) benchmarks/yardstick $(or $(SUITE),small)

wheel: $(UV)
	$(UV) build --wheel --python $(PYTHON)

$(UV):
	@$(PYTHON) scripts/get_uv.py $@
