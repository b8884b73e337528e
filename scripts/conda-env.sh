#!/usr/bin/env bash
# Makes sure that a conda-forge environment exists in the per-user cache, and prints its prefix.
#
#   scripts/conda-env.sh NAME PACKAGE...
#
# Installs with micromamba, or else with py-rattler through pip. Progress goes to standard error.
set -euo pipefail

die() {
    echo "conda-env.sh: $*" >&2
    exit 1
}

[[ $# -ge 2 ]] || die "usage: conda-env.sh NAME PACKAGE..."
name=$1
shift
# The prefix is deleted before an install, so it must be a folder of its own inside the cache.
[[ $name =~ ^[A-Za-z0-9][A-Za-z0-9._-]*$ ]] ||
    die "'$name' is not a valid name: use letters, digits, '.', '_' and '-'"

cache=${HAULOUT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/haulout}
[[ $cache == /* ]] || cache=$PWD/$cache
prefix=$cache/$name
# Written last, so an interrupted install never passes for a complete one.
marker=$prefix/.haulout-complete
packages="$*"

is_complete() {
    [[ -f $marker && $(<"$marker") == "$packages" ]]
}

# The kernel drops the lock when its last holder exits, however that happens. macOS has no flock(1).
lock() {
    exec 9>"$cache/.$name.lock"
    if command -v flock >/dev/null; then
        flock 9
    elif command -v perl >/dev/null; then
        perl -e 'open(my $lock, ">&=", 9) or die $!; flock($lock, 2) or die $!'
    else
        die "cannot lock $prefix: install flock (util-linux) or perl"
    fi
}

install_with_micromamba() {
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
}

install_with_rattler() {
    local library=$cache/.$name.rattler
    rm -rf "$library"
    python3 -m pip install --quiet --only-binary :all: --target "$library" 'py-rattler>=0.28,<0.31'
    PYTHONPATH=$library python3 - "$prefix" "$@" <<'PYTHON'
import asyncio, os, sys
from rattler import VirtualPackage, install, solve

async def main(prefix, *packages):
    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)

asyncio.run(main(*sys.argv[1:]))
# The library's worker threads can crash an interpreter that shuts down around them.
os._exit(0)
PYTHON
    rm -rf "$library"
}

if ! is_complete; then
    mkdir -p "$cache"
    lock
fi
# Whoever held the lock may have done the work.
if ! is_complete; then
    if command -v micromamba >/dev/null; then
        installer=install_with_micromamba
    elif python3 -m pip --version >/dev/null 2>&1; then
        installer=install_with_rattler
    else
        die "cannot install $packages: install micromamba, or Python 3 with pip"
    fi
    echo "Installing $packages from conda-forge into $prefix" >&2
    rm -f "$marker"
    rm -rf "$prefix"
    "$installer" "$@" >&2
    echo "$packages" >"$marker"
fi
echo "$prefix"
