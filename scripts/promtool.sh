#!/usr/bin/env bash
# Runs promtool. If there is none on PATH, Debian's is unpacked into the per-user cache first:
# conda-forge's Prometheus comes without it.
set -euo pipefail

if command -v promtool >/dev/null; then
    exec promtool "$@"
fi
cache=${HAULOUT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/haulout}
if [[ ! -x $cache/promtool ]]; then
    if ! command -v apt-get >/dev/null; then
        echo "promtool.sh: put promtool on PATH; it comes with Prometheus" >&2
        exit 1
    fi
    mkdir -p "$cache"
    # Package lists of its own, so that this needs no root and changes nothing in the system.
    work=$(mktemp -d "$cache/.promtool.XXXXXX")
    (
        cd "$work"
        trap 'rm -rf "$PWD"' EXIT
        mkdir -p lists/partial
        apt=(apt-get -qq -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o "APT::Sandbox::User=$(id -un)")
        "${apt[@]}" update
        # It has a package of its own since Debian 13.
        "${apt[@]}" download promtool 2>/dev/null || "${apt[@]}" download prometheus
        dpkg-deb --extract ./*.deb .
        mv usr/bin/promtool ../promtool
    ) >&2
fi
exec "$cache/promtool" "$@"
