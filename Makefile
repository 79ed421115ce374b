PYTHON ?= python3
BIN := .venv/bin
PEER := benchmarks/atp_peer
SANDBOX_PEER := benchmarks/confinement_peer
FROM_APT := bwrap chromium dbus-daemon fish gnome-keyring-daemon ip pkill zsh
NPM := tests/node/node_modules/installed tests/npm/node_modules/installed

.PHONY: demo tools test test-all lint generate bench soak

demo: .venv/installed
	@$(BIN)/python examples/demo/run.py

tools: .venv/installed-dev $(NPM) .venv/programs-checked

test: tools
	$(BIN)/pytest -n 3 -q -rs -m 'not thorough'

test-all: tools
	$(BIN)/pytest -n 3 -q -rs

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict spwn

generate: .venv/installed
	$(BIN)/python -m spwn.api.describe

bench: tools $(PEER)/node_modules/installed $(SANDBOX_PEER)/node_modules/installed
	$(BIN)/pip install -q -e '.[bench]'
	$(BIN)/python -m benchmarks

soak: .venv/installed-dev
	$(BIN)/python -m tests.support.soak $(ARGS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	$(BIN)/python -m compileall -q spwn
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install -q -e '.[dev]'
	touch $@

# Tests that need Node 22 (the Codex adapter), Git LFS, actionlint or one of FROM_APT are skipped, by name, if it cannot be fetched.
.venv/programs-checked: Makefile | .venv/installed
	-if ! (for program in $(FROM_APT); do command -v $$program || exit; done) && command -v apt-get; then \
		as_root=$$([ "$$(id -u)" = 0 ] || echo sudo -n); \
		$$as_root apt-get update -qq && $$as_root env DEBIAN_FRONTEND=noninteractive \
		apt-get install -qq --no-install-recommends bubblewrap chromium dbus-daemon fish fonts-dejavu-core gnome-keyring iproute2 procps zsh > /dev/null; fi
	if [ ! -d .venv/node ] && ! node -e 'process.exit(+(parseInt(process.versions.node) < 22))' && command -v micromamba; then \
		micromamba create -q -y -p "$(CURDIR)/.venv/node" -c conda-forge nodejs=22; fi
	if [ ! -d .venv/lfs ] && ! command -v git-lfs && command -v micromamba; then \
		micromamba create -q -y -p "$(CURDIR)/.venv/lfs" -c conda-forge git-lfs; fi
	if [ ! -d .venv/actionlint ] && ! command -v actionlint && command -v micromamba; then \
		micromamba create -q -y -p "$(CURDIR)/.venv/actionlint" -c conda-forge actionlint; fi
	touch $@

%/node_modules/installed: %/package-lock.json
	cd $* && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
	touch $@

$(PEER)/node_modules/installed: $(PEER)/package-lock.json
	cd $(PEER) && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
	cd $(PEER)/node_modules/isolated-vm && npx --yes node-gyp rebuild --nodedir="$$(node -p 'path.resolve(process.execPath, "../..")')"
	touch $@
