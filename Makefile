# DATA=demo|clotho|DIR picks the corpus, and ARGS="..." passes options to `ablations`.
# PYTHON=python uses your own environment in place of .venv, and TORCH=... picks a build of torch.
# docs/install.md explains both.
DATA ?= demo
ARGS ?=
TORCH ?=
BOOTSTRAP ?= python3

# A folder's name may hold a $, which make must not expand.
override DATA := $(value DATA)

ifeq ($(origin PYTHON),command line)
RUNTIME :=
DEVELOPMENT :=
INSTALL = @"$(PYTHON)" install.py --torch "$(TORCH)"
else
PYTHON := $(if $(filter Windows_NT,$(OS)),.venv/Scripts/python,.venv/bin/python)
RUNTIME := .venv/.runtime
DEVELOPMENT := .venv/.development
INSTALL = @$(BOOTSTRAP) install.py --torch "$(TORCH)" --venv .venv
endif

ABLATIONS = @"$(PYTHON)" -m ablations
CORPUS = --data '$(subst ','\'',$(DATA))'
STUDIES := $(patsubst studies/%.toml,study-%,$(filter-out %/search.toml,$(wildcard studies/*.toml)))

.PHONY: help $(STUDIES) search ui check-gpu test test-slow lint bench docs fingerprints install lock

help:
	@echo "make $(STUDIES) search   [DATA=...] [ARGS=...]"
	@echo "make ui install check-gpu test test-slow lint bench docs fingerprints lock"

$(STUDIES): study-%: $(RUNTIME)
	$(ABLATIONS) run $* $(CORPUS) $(ARGS)

search: $(RUNTIME)
	$(ABLATIONS) search search $(CORPUS) $(ARGS)

ui: $(RUNTIME)
	$(ABLATIONS) ui $(ARGS)

test: $(DEVELOPMENT)
	"$(PYTHON)" -m pytest -q -n 2 --dist loadfile -m "not slow" $(ARGS)

test-slow: $(DEVELOPMENT)
	"$(PYTHON)" -m pytest -q -n 2 --dist loadfile -m slow $(ARGS)

lint: $(DEVELOPMENT)
	"$(PYTHON)" -m ruff check
	"$(PYTHON)" -m ruff format --check
	"$(PYTHON)" -m mypy
	"$(PYTHON)" -c "from importlinter.cli import lint_imports_command as lint; lint()"

bench: $(DEVELOPMENT)
	"$(PYTHON)" -m benchmarks $(CORPUS) $(ARGS)

check-gpu: $(RUNTIME)
	@"$(PYTHON)" -m ablations.api.check_gpu $(ARGS)

docs: $(RUNTIME)
	"$(PYTHON)" -m ablations.study.reference > docs/settings.md

fingerprints: $(RUNTIME)
	"$(PYTHON)" -m ablations.stages.release

install:
	$(INSTALL)
	$(if $(RUNTIME),@touch $(RUNTIME))

lock: $(RUNTIME)
	"$(PYTHON)" -m uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--quiet --no-header --no-annotate --output-file constraints.txt

.venv/.runtime: pyproject.toml constraints.txt
	$(INSTALL)
	@touch $@

.venv/.development: pyproject.toml constraints.txt
	$(INSTALL) --extras dev,postgres
	@touch $@ $(RUNTIME)
