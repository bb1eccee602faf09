#!/bin/bash
# Installs the project from a git URL and from its source distribution, outside the checkout, and uses each.
# Usage: tests/install.sh PYTHON MATURIN
set -euo pipefail
root=$(git rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# Sharing built dependencies saves minutes.
export CARGO_TARGET_DIR=$root/target

"$2" sdist --out "$work"
cd "$work"
for source in "git+file://$root" "$work"/*.tar.gz; do
    "$1" -m venv --clear venv
    venv/bin/pip install --quiet --disable-pip-version-check --no-cache-dir "$source" pillow
    for example in images text pretrain cifar10; do
        venv/bin/mindrecord run "$root/examples/$example.py"
    done
    venv/bin/mindrecord verify text.mindrecord
done
