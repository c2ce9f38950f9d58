PYTHON ?= python3
BIN := .venv/bin
# A folder with yale-b/, ict-facekit/ and london/ in it adds real faces and scanned heads.
DATA ?= $(SHADEGATE_TEST_DATA)
PORTRAITS := $(if $(DATA),--portraits '$(DATA)/london')
SITE ?= site
HOSTS := $(HOST:%='%')
FAMILIES := prints screens patterned_light folded_nose wraps cut_out half_mask patch
LEFT_OUT := build/left-out
# Home Assistant needs a newer Python than Shadegate does, and an environment of its own.
HA_PYTHON ?= python3.14
HA_RELEASE ?= 2026.12.4
HA := build/home-assistant-$(HA_RELEASE)

.PHONY: all models demo test lint deploy rollback test-oldest test-arm recognition soak home-assistant train left-out evaluate \
	test-vm docs reproduce bench console building server test-server clean

all: models

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Shadegate needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

# One stamp for each extra, so that TensorFlow is fetched only by those who train.
.venv/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@

models: .venv/host.installed
	$(BIN)/shadegate-host models

demo: .venv/host.installed
	$(BIN)/shadegate-host demo $(if $(BROKER),--broker $(BROKER))

console: .venv/host.installed
	$(BIN)/shadegate-host console

building: .venv/host.installed
	$(BIN)/shadegate-host building

# Most of the slow tests wait for a camera or a broker, so there are more workers than cores.
test: .venv/dev.installed
	$(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/host.installed
	$(BIN)/python -m shadegate.link.schemas docs/schemas
	$(BIN)/python -m shadegate_host.config_reference > docs/configuration.md

deploy: .venv/host.installed
	$(BIN)/shadegate-host deploy --site '$(SITE)' $(if $(MODELS),--models '$(MODELS)') \
		$(if $(filter yes,$(ACCEPT_LOST_FACES)),--accept-lost-faces) $(HOSTS)

server: .venv/host.installed
	$(BIN)/shadegate-host deploy-server --site '$(SITE)' $(if $(MODELS),--models '$(MODELS)') \
		$(if $(filter yes,$(ACCEPT_LOST_FACES)),--accept-lost-faces) $(HOSTS)

rollback: .venv/host.installed
	$(BIN)/shadegate-host rollback --site '$(SITE)' $(HOSTS)

test-oldest: .venv/dev.installed
	$(BIN)/pytest tests/oldest

test-arm: .venv/dev.installed
	$(BIN)/pytest tests/arm --capture=no

test-vm: .venv/dev.installed
	$(BIN)/pytest tests/vm --exitfirst --verbose

test-server: .venv/dev.installed
	$(BIN)/pytest tests/server_deploy

soak: .venv/dev.installed
	$(BIN)/pytest tests/soak --capture=no

recognition: .venv/dev.installed
	$(BIN)/pytest tests/identity/test_recognition.py tests/recognition --capture=no

home-assistant: .venv/dev.installed $(HA)/installed
	HOME_ASSISTANT_PYTHON=$(HA)/bin/python $(BIN)/pytest tests/home_assistant

$(HA)/installed:
	@command -v '$(HA_PYTHON)' >/dev/null || { echo "Name a Python that Home Assistant $(HA_RELEASE) supports: make home-assistant HA_PYTHON=..."; exit 2; }
	'$(HA_PYTHON)' -m venv --clear $(HA)
	$(HA)/bin/python -m pip install --quiet homeassistant==$(HA_RELEASE) 'paho-mqtt>=2.1,<3'
	@touch $@

train: .venv/train.installed
	$(BIN)/shadegate-host train relief --out models --no-vetting
	$(BIN)/shadegate-host train eyes --out models --no-vetting
	$(BIN)/shadegate-host train ib-dnn --out models --no-vetting
	$(BIN)/shadegate-host train light-cnn --out models --no-vetting $(PORTRAITS)

left-out: $(FAMILIES:%=$(LEFT_OUT)/%/relief.json)

$(LEFT_OUT)/%/relief.json: | .venv/train.installed
	$(BIN)/shadegate-host train relief --out $(@D) --leave-out $* --steps 2500 --no-vetting

evaluate: .venv/host.installed
	$(BIN)/shadegate-host evaluate --out build/evaluation \
		$(if $(DATA),--yale-b '$(DATA)/yale-b' --ict-facekit '$(DATA)/ict-facekit/heads.npz') \
		$(if $(wildcard $(LEFT_OUT)/*/relief.json),--left-out $(LEFT_OUT))

reproduce: .venv/train.installed
	$(BIN)/shadegate-host reproduce $(PORTRAITS) $(if $(DATA),--yale-b '$(DATA)/yale-b')

# NAMES picks some of the benchmarks.
bench: .venv/dev.installed
	$(BIN)/python -m benchmarks $(NAMES)

clean:
	rm -rf .venv build
