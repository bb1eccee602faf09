# Needs cargo, a C compiler, make and Python. Everything else goes into virtual environments under .venv/.
PYTHON ?= python3
# A folder with real CIFAR-10, in its binary form, for the demo.
CIFAR10 ?=
# Python 3.9, for test-oldest.
OLDEST_PYTHON ?= python3.9
# What portable-wheel builds for.
TARGET ?= x86_64-unknown-linux-gnu
# The S3 server for test-interop and bench.
MINIO ?= minio
# Which fuzzers run, and for how long each.
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard fuzz/targets/*.rs)))
FUZZ_SECONDS ?= 600

# Packages are installed uncompiled, since the tests import few of their modules. Those are compiled once.
unexport PYTHONDONTWRITEBYTECODE

ENV := $(CURDIR)/.venv
SOURCES := .cargo/config.toml Cargo.toml Cargo.lock pyproject.toml $(shell find crates python -type f ! -name '*.pyc')

.PHONY: demo wheel portable-wheel lint test test-oldest test-mindspore test-interop test-oldest-mindspore test-install test-windows check-platforms docs bench fuzz environments clean
.SECONDARY:

demo: $(ENV)/build/installed
	rm -rf target/demo && mkdir -p target/demo
	cd target/demo && $(ENV)/build/bin/python ../../examples/images.py
	cd target/demo && $(ENV)/build/bin/python ../../examples/text.py
	cd target/demo && $(ENV)/build/bin/python ../../examples/pretrain.py
	cd target/demo && $(ENV)/build/bin/python ../../examples/cifar10.py $(abspath $(CIFAR10))

wheel: dist/built

# A wheel that runs on glibc 2.17 and later. Another TARGET than this machine's needs its Rust standard library.
portable-wheel: $(ENV)/build/ready
	$(ENV)/build/bin/pip install --quiet --disable-pip-version-check ziglang
	PATH=$(ENV)/build/bin:$$PATH maturin build --locked --release --zig --compatibility manylinux_2_17 --target $(TARGET) --out dist/portable

lint: $(ENV)/lint/ready $(ENV)/test/ready
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --all-features -- -D warnings
	cargo clippy --locked -p mindrecord-convert -p mindrecord-cli --no-default-features -- -D warnings
	$(ENV)/lint/bin/ruff check
	$(ENV)/lint/bin/ruff format --check
	PYTHONPATH=python $(ENV)/lint/bin/lint-imports --no-cache
	$(ENV)/lint/bin/mypy --python-executable $(ENV)/test/bin/python

test: lint $(ENV)/test/installed
	cargo test --locked --no-fail-fast --workspace --exclude mindrecord-py
	cargo test --locked -p mindrecord-cli --no-default-features --test without_features
	$(ENV)/test/bin/pytest -q

test-oldest: $(ENV)/oldest/installed
	$(ENV)/oldest/bin/pytest -q

test-mindspore: $(ENV)/mindspore/installed
	$(ENV)/mindspore/bin/pytest -q tests/interop --ignore tests/interop/peers

test-interop: export MINDRECORD_TEST_MINDSPORE_PYTHON := $(ENV)/mindspore/bin/python
test-interop: export MINDRECORD_TEST_PEERS_PYTHON := $(ENV)/peers/bin/python
test-interop: export MINDRECORD_TEST_TRANSFORMERS := $(ENV)/peers/transformers
test-interop: export MINDRECORD_TEST_CHAT_MODEL := $(ENV)/peers/chat-model
test-interop: export MINDRECORD_TEST_MINIO := $(MINIO)
test-interop: $(ENV)/peers/installed test-mindspore
	tests/interop/loopback-only.sh $(ENV)/peers/bin/pytest -q tests/interop/peers

test-oldest-mindspore: $(ENV)/oldest-mindspore/installed
	$(ENV)/oldest-mindspore/bin/pytest -q tests/interop/run tests/interop/test_bridge.py

# Builds the source distribution and the last commit as pip would, outside the checkout.
test-install: $(ENV)/build/ready
	tests/install.sh $(PYTHON) $(ENV)/build/bin/maturin

# The Python tests on a Windows build, under Wine. Needs micromamba, and Debian's wine, wine64 and gcc-mingw-w64-x86-64-win32.
test-windows:
	PYTHON=$(PYTHON) tests/platforms/wine.sh

# Checks the types for Windows and for macOS on Arm. Needs micromamba.
check-platforms: $(ENV)/lint/ready $(ENV)/test/ready
	tests/platforms/clippy.sh
	for platform in win32 darwin; do $(ENV)/lint/bin/mypy --platform $$platform --python-executable $(ENV)/test/bin/python || exit 1; done

# The manual as a site, in target/site. The API reference is read from the sources, so no Rust is built.
docs: $(ENV)/docs/ready
	PATH=$(ENV)/docs/bin:$$PATH NO_MKDOCS_2_WARNING=1 mkdocs build

bench: export MINDRECORD_TEST_TRANSFORMERS := $(ENV)/peers/transformers
bench: export MINDRECORD_TEST_MINIO := $(MINIO)
bench: $(ENV)/mindspore/installed $(ENV)/bench/installed $(ENV)/peers/transformers
	-grep -v '^#' requirements/bench-peers.txt | xargs -L 1 $(ENV)/bench/bin/pip install --quiet
	$(ENV)/bench/bin/python bench/compare.py --mindspore-python $(ENV)/mindspore/bin/python
	$(ENV)/bench/bin/python bench/chart.py docs/speed.svg
	$(ENV)/bench/bin/python bench/scaling.py
	$(ENV)/bench/bin/python bench/large_host.py --mindspore-python $(ENV)/mindspore/bin/python
	$(ENV)/bench/bin/python bench/bucket.py blocks cached rows litdata

# Needs a C++ compiler, for libFuzzer. Without sanitizers it runs on stable Rust.
fuzz: $(ENV)/test/installed $(ENV)/fuzz/bin/cargo-fuzz
	$(ENV)/test/bin/python fuzz/seed.py
	for target in $(FUZZ_TARGETS); do \
		$(ENV)/fuzz/bin/cargo-fuzz run --dev --sanitizer none $$target -- -max_total_time=$(FUZZ_SECONDS) -timeout=10 || exit 1; \
	done

$(ENV)/fuzz/bin/cargo-fuzz:
	cargo install --locked --debug --root $(ENV)/fuzz cargo-fuzz

environments: $(addsuffix /ready,$(addprefix $(ENV)/,build docs lint test oldest mindspore peers)) $(ENV)/peers/transformers $(ENV)/peers/chat-model/tokenizer.json

clean:
	rm -rf $(ENV) dist target bench/data

dist/built: $(ENV)/build/ready $(SOURCES)
	rm -rf dist
	$(ENV)/build/bin/maturin build --locked --release --interpreter $(ENV)/build/bin/python --out dist
	touch $@

$(ENV)/oldest/ready: PYTHON := $(OLDEST_PYTHON)
$(ENV)/%/ready: requirements/%.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile --requirement $<
	touch $@

# They pin old releases of much that they do not need here.
$(ENV)/mindspore/installed: $(ENV)/mindspore/libraries
$(ENV)/mindspore/libraries: $(ENV)/mindspore/ready requirements/libraries.txt
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile --no-deps --requirement requirements/libraries.txt
	touch $@

$(ENV)/peers/installed: $(ENV)/peers/transformers $(ENV)/peers/chat-model/tokenizer.json
$(ENV)/peers/transformers: $(ENV)/peers/ready requirements/transformers.txt requirements/trl.txt
	rm -rf $@
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile --no-warn-conflicts --target $@ --requirement requirements/transformers.txt
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile --no-deps --target $@ --requirement requirements/trl.txt

# A real model's tokenizer and chat template. The tests themselves fetch nothing.
$(ENV)/peers/chat-model/tokenizer.json: | $(ENV)/peers/ready
	$(ENV)/peers/bin/python -c 'import huggingface_hub as hub, sys; [hub.hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", name, local_dir="$(@D)") for name in sys.argv[1:]]' config.json tokenizer_config.json tokenizer.json

$(ENV)/%/installed: $(ENV)/%/ready dist/built
	$(@D)/bin/pip install --quiet --disable-pip-version-check --force-reinstall --no-deps dist/*.whl
	touch $@
