#!/bin/sh
# Runs a command in a new network namespace that has loopback alone, or plainly where none can be made.
set -eu

# Root needs no user namespace. Others keep their own id in theirs where `unshare` is new enough.
for options in "--net" "--net --map-current-user --keep-caps" "--net --map-root-user"; do
    # shellcheck disable=SC2086
    if unshare $options ip link set lo up 2>/dev/null; then
        exec unshare $options sh -c 'ip link set lo up && exec "$@"' sh "$@"
    fi
done
echo "loopback-only.sh: no network namespace can be made here, so the command runs without one" >&2
exec "$@"
