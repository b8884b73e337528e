#!/usr/bin/env bash
# Prints the path of a Distribution registry server, for the tests.
#
# That is $HAULOUT_TEST_REGISTRY, or one on PATH, or else Debian's docker-registry, which is unpacked
# into the per-user cache. Nothing is installed, and root is not needed.
set -euo pipefail

if [[ -n ${HAULOUT_TEST_REGISTRY:-} ]]; then
    echo "$HAULOUT_TEST_REGISTRY"
    exit
fi
command -v docker-registry || command -v registry && exit

cache=${HAULOUT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/haulout}
mkdir -p "$cache"
program=$(cd "$cache" && pwd)/docker-registry

if [[ ! -x $program ]]; then
    if ! command -v apt-get >/dev/null; then
        echo "registry.sh: no registry server was found; put Distribution's on PATH," \
            "or name it in HAULOUT_TEST_REGISTRY" >&2
        exit 1
    fi
    work=$(mktemp -d "$program.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    cd "$work"
    if ! apt-get -qq download docker-registry >&2; then
        # The system's package lists are missing or old, so make some of our own.
        mkdir -p lists/partial
        own=(-qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work")
        # A source that fails may be one that does not have the package.
        apt-get "${own[@]}" update >&2 || true
        apt-get "${own[@]}" download docker-registry >&2
    fi
    dpkg-deb --extract docker-registry_*.deb root
    mv root/usr/bin/docker-registry "$program"
fi
echo "$program"
