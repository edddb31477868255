# Needs only Python, git and make: uv is installed into .tools if it is not on the PATH.
UV := $(shell command -v uv || echo .tools/bin/uv)
RUN := $(UV) run --locked

.PHONY: demo serve test check reference wheels bundle bench soak fuzz conformance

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

wheels: $(UV)
	$(RUN) python scripts/wheels.py $(UV)

# Needs Node.js, for the official tool.
DIST ?= dist
MCPB := npx --yes @anthropic-ai/mcpb@2.1.2
bundle: $(UV)
	rm -rf $(DIST)/bundle
	$(RUN) python scripts/bundle.py $(DIST)/bundle
	$(MCPB) validate $(DIST)/bundle/manifest.json
	$(MCPB) pack $(DIST)/bundle $(DIST)/imessage-hub.mcpb >/dev/null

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
