# DATA=demo|clotho|DIR picks the corpus, ARGS="..." passes options to `ablations`, and
# PYTHON=python uses an environment of your own (after `pip install .`) in place of .venv.
DATA ?= demo
ARGS ?=
BOOTSTRAP ?= python3

ifeq ($(origin PYTHON),command line)
RUNTIME :=
DEVELOPMENT :=
else
PYTHON := $(if $(filter Windows_NT,$(OS)),.venv/Scripts/python,.venv/bin/python)
RUNTIME := .venv/.runtime
DEVELOPMENT := .venv/.development
endif

ABLATIONS = @"$(PYTHON)" -m ablations
INSTALL = "$(PYTHON)" -m uv pip install --python "$(PYTHON)" --quiet --compile-bytecode -c constraints.txt
CORPUS = --data '$(subst ','\'',$(DATA))'
STUDIES := $(patsubst studies/%.toml,study-%,$(filter-out %/search.toml,$(wildcard studies/*.toml)))

.PHONY: help $(STUDIES) search ui test test-slow lint bench docs install lock

help:
	@echo "make $(STUDIES) search   [DATA=...] [ARGS=...]"
	@echo "make ui install test test-slow lint bench docs lock"

$(STUDIES): study-%: $(RUNTIME)
	$(ABLATIONS) run $* $(CORPUS) $(ARGS)

search: $(RUNTIME)
	$(ABLATIONS) search search $(CORPUS) $(ARGS)

ui: $(RUNTIME)
	$(ABLATIONS) ui $(ARGS)

test: $(DEVELOPMENT)
	"$(PYTHON)" -m pytest -q -n 2 --dist loadfile -m "not slow" $(ARGS)

test-slow: $(DEVELOPMENT)
	"$(PYTHON)" -m pytest -q -m slow $(ARGS)

lint: $(DEVELOPMENT)
	"$(PYTHON)" -m ruff check
	"$(PYTHON)" -m ruff format --check
	"$(PYTHON)" -m mypy
	"$(PYTHON)" -c "from importlinter.cli import lint_imports_command as lint; lint()"

bench: $(DEVELOPMENT)
	"$(PYTHON)" -m benchmarks $(CORPUS) $(ARGS)

docs: $(RUNTIME)
	"$(PYTHON)" -m ablations.study.reference > docs/settings.md

install: $(RUNTIME)

lock: $(RUNTIME)
	"$(PYTHON)" -m uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--quiet --no-header --no-annotate --output-file constraints.txt

.venv/.runtime: pyproject.toml constraints.txt
	@$(BOOTSTRAP) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: pass BOOTSTRAP=python3.11")'
	@echo "Installing into .venv; this takes a minute or two, once."
	@$(BOOTSTRAP) -m venv .venv
	@"$(PYTHON)" -m pip install --quiet --disable-pip-version-check -c constraints.txt uv
	@$(INSTALL) -e .
	@touch $@

.venv/.development: .venv/.runtime
	@$(INSTALL) -e ".[dev,postgres]"
	@touch $@
