#!/bin/bash
# Runs clippy on the whole workspace for Windows and for macOS on Arm. Nothing is compiled for them, or run.
# Needs micromamba. Run it from the project's root.
set -euo pipefail
. tests/platforms/rust.sh
# The C code of dependencies would need each system's headers, so a stand-in takes the place of their compilers.
export TARGET_CC=$PWD/tests/platforms/no-compiler.sh TARGET_AR=$PWD/tests/platforms/no-compiler.sh
for target in x86_64-pc-windows-msvc aarch64-apple-darwin; do
    cargo clippy --locked --target $target --workspace --all-targets --all-features "$@" -- -D warnings
done
