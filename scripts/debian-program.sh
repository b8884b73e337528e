#!/usr/bin/env bash
# Prints the path of a program that conda-forge lacks: the one on PATH, or else Debian's.
#
#   scripts/debian-program.sh PROGRAM PACKAGE...
#
# The first of the packages that exists is unpacked into the per-user cache. Nothing is installed,
# and root is not needed.
set -euo pipefail

name=${1:?usage: debian-program.sh PROGRAM PACKAGE...}
shift
command -v "$name" && exit

cache=${HAULOUT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/haulout}
mkdir -p "$cache"
program=$(cd "$cache" && pwd)/$name

if [[ ! -x $program ]]; then
    if ! command -v apt-get >/dev/null; then
        echo "debian-program.sh: there is no apt-get to fetch $name with; put it on PATH" >&2
        exit 1
    fi
    work=$(mktemp -d "$program.XXXXXX")
    trap 'rm -rf "$work"' EXIT
    cd "$work"
    # Package lists of our own, as the system's may be missing or old.
    mkdir -p lists/partial
    apt=(apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o "APT::Sandbox::User=$(id -un)")
    # A source that fails may be one that does not have the package.
    "${apt[@]}" update >&2 || true
    for package; do
        "${apt[@]}" download "$package" >&2 && break
    done
    dpkg-deb --extract ./*.deb root
    mv "root/usr/bin/$name" "$program"
fi
echo "$program"
