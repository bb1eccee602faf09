# Sourced by the scripts beside it. Puts a Rust for other systems on the path, from conda-forge.
tools=$PWD/.venv/platforms
if [ ! -e "$tools/rust/ready" ]; then
    micromamba create --quiet --yes --no-deps --prefix "$tools/rust" --channel conda-forge \
        rust{,-src,-std-{x86_64-unknown-linux-gnu,x86_64-pc-windows-msvc,aarch64-apple-darwin}}=1.94.0
    touch "$tools/rust/ready"
fi
export PATH=$tools/rust/bin:$PATH CARGO_TARGET_DIR=$PWD/target/platforms
# The extension needs no Python to build against. The bootstrap switch allows -Zbuild-std.
export PYO3_NO_PYTHON=1 PYO3_BUILD_EXTENSION_MODULE=1 RUSTC_BOOTSTRAP=1
unset PYO3_PYTHON
# Nothing is optimised, which builds quickest. Without debug assertions the package does not warn on import.
export CARGO_PROFILE_DEV_DEBUG_ASSERTIONS=false
