PYTHON ?= python3
# The release that the tests and the shipped bundle are made with. `TORCH=` keeps the one you have.
TORCH ?= torch==2.13.0
BIN := .venv/bin
# These run a graph in real time, so they get the machine to themselves.
LIVE := test/test_doctor.py test/test_gate_node.py test/test_graph.py test/test_launch.py \
	test/test_sensors_live.py
# The OpenDRIVE files that the shipped models train on, beside generated towns.
ON_MAPS = $(addprefix --map ,$(MAPS))

# The ROS wheels skip setting their library path if another environment's Python has left this set.
unexport _ROS_WHEELS_BOOTSTRAP_COMPLETE
# The set-up leaves compiling to the first import, whose work must then be kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test nano interfuser-nano setup-demo setup-test setup-train python

demo: setup-demo
	@exec $(BIN)/timelynet demo $(ARGS)

test: setup-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
ifdef ARGS
	$(BIN)/pytest $(ARGS)
else
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile $(addprefix --ignore ,$(LIVE))
	$(BIN)/pytest $(LIVE)
endif

nano: setup-train
	$(BIN)/timelynet collect $(ON_MAPS) --out runs/nano-data
	test -f runs/nano-first/manifest.json || $(BIN)/timelynet train runs/nano-data --out runs/nano-first
	$(BIN)/timelynet collect $(ON_MAPS) --seed 1 --towns 60 --out runs/nano-more
	$(BIN)/timelynet collect $(ON_MAPS) --dagger runs/nano-first --towns 50 --frames-per-town 100 --out runs/nano-dagger
	test -f runs/nano-second/manifest.json || $(BIN)/timelynet train runs/nano-more runs/nano-dagger --init runs/nano-first --steps 1500 --out runs/nano-second
	$(BIN)/timelynet collect $(ON_MAPS) --seed 2 --towns 400 --out runs/nano-last
	$(BIN)/timelynet train runs/nano-last --init runs/nano-second --steps 26000 --learning-rate 8e-4 --seed 2 --out runs/nano

interfuser-nano: setup-train
	$(BIN)/timelynet collect $(ON_MAPS) --preset $@ --out runs/$@-data
	$(BIN)/timelynet train runs/$@-data --preset $@ --encoder nano --steps 22000 --out runs/$@

setup-demo: NEEDS = ros
setup-test: NEEDS = ros dev train int8 bench $(TORCH)
setup-train: NEEDS = ros train $(TORCH)
setup-demo setup-test setup-train: python
	@$(PYTHON) build_support/environment.py $(NEEDS)

python:
	$(if $(shell command -v $(PYTHON)),,$(error $(PYTHON) is missing. Run: sudo apt install python3-venv python3-dev))
