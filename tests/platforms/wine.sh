#!/bin/bash
# Builds the package for Windows, and runs pytest with these arguments on Windows Python under Wine.
# Needs micromamba, pip, and Debian's wine, wine64 and gcc-mingw-w64-x86-64-win32. Run it from the project's root.
set -euo pipefail
. tests/platforms/rust.sh
target=x86_64-pc-windows-gnu
python=$tools/python
packages=$python/Lib/site-packages
export WINEPREFIX=$tools/wine WINEPATH=Z:$python/Library/bin WINEDEBUG=-all WINEDLLOVERRIDES="mscoree=;mshtml="
# Wine takes file names to be in the locale's encoding.
export LC_ALL=C.UTF-8

if [ ! "$python/ready" -nt requirements/windows.txt ]; then
    rm -rf "$python"
    CONDA_OVERRIDE_WIN=10 micromamba create --quiet --yes --prefix "$python" --platform win-64 --channel conda-forge python=3.11
    "${PYTHON:-python3}" -m pip install --quiet --disable-pip-version-check --no-compile --no-warn-conflicts --only-binary :all: \
        --platform win_amd64 --python-version 3.11 --target "$packages" --requirement requirements/windows.txt
    x86_64-w64-mingw32-gcc -shared -o "$python/bcryptprimitives.dll" tests/platforms/bcryptprimitives.c
    wine winecfg -v win10
    touch "$python/ready"
fi

# conda-forge has no standard library for MinGW, so it is built here. On x86-64 its two start-up objects are empty.
libraries=$tools/rust/lib/rustlib/$target/lib
mkdir -p "$libraries"
for object in rsbegin rsend; do x86_64-w64-mingw32-gcc -c -x c /dev/null -o "$libraries/$object.o"; done
cargo build --locked -Zbuild-std --target $target --package mindrecord-py --config profile.dev.package.mindrecord.opt-level=0

rm -rf "$packages/mindrecord"
cp -r python/mindrecord "$packages"
# Wine maps a library whose sections are aligned to pages, and would otherwise read all of it for each process.
x86_64-w64-mingw32-objcopy --strip-all --file-alignment 4096 "$CARGO_TARGET_DIR/$target/debug/_native.dll" \
    "$packages/mindrecord/_native.pyd"
# Wine syncs one file at a time for all its processes, so the tests keep theirs in memory.
temporary=$(mktemp -d -p /dev/shm)
trap 'rm -rf "$temporary"' EXIT
# Python under Wine needs pipes for its standard streams.
true | wine "$python/python.exe" -m pytest -q --basetemp "Z:$temporary" -o tmp_path_retention_policy=failed "$@" 2>&1 | cat
