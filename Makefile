# Needs only Python, git and make: uv is installed into .tools if it is not on the PATH.
UV := $(shell command -v uv || echo .tools/bin/uv)
RUN := $(UV) run --locked

.PHONY: demo serve test check reference wheels bench soak fuzz conformance

demo: $(UV)
	$(RUN) --no-dev --extra media imessage serve --demo

serve: $(UV)
	$(RUN) --no-dev --extra media imessage serve $(if $(wildcard .env),--env-file .env)

test: $(UV)
	$(RUN) pytest -n 3

check: $(UV)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) mypy --platform darwin --cache-dir .mypy_cache/darwin
	$(RUN) python scripts/reference.py --check

# Writes the Python client's methods and the docs' tables from the operations.
reference: $(UV)
	$(RUN) python scripts/reference.py

# The install must need no compiler on the oldest supported macOS, Intel or Apple silicon.
wheels: $(UV)
	for cpu in x86_64 aarch64; do \
	  MACOSX_DEPLOYMENT_TARGET=12.0 $(UV) sync --quiet --locked --dry-run --no-build --no-install-project --no-dev \
	    --extra media --python-platform $$cpu-apple-darwin || exit 1; \
	done

bench: $(UV)
	UV=$(UV) $(RUN) python -m bench.run $(ARGS)

soak: $(UV)
	$(RUN) python -m bench.soak $(ARGS)

fuzz: $(UV)
	FUZZ_EXAMPLES=5000 $(RUN) pytest -n 2 tests/fuzz

conformance: $(UV)
	$(RUN) python -m bench.conformance

.tools/bin/uv:
	python3 -m venv .tools
	.tools/bin/pip install --quiet uv
