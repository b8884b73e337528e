#!/usr/bin/env bash
# Packages a static build of the binary.
#
#   scripts/package.sh dist           write a release archive and its checksum to dist/
#   scripts/package.sh image [NAME]   build an image, called haulout:VERSION unless it is named
#
# ENGINE chooses between buildah, podman and docker. By default, the first that is installed.
set -euo pipefail
cd "$(dirname "$0")/.."

die() {
    echo "package.sh: $*" >&2
    exit 1
}

[[ $(uname -s) == Linux ]] || die "a static binary can be built only on Linux; elsewhere, use 'cargo install'"
version=$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# The flags apply to the final link alone, so the dependencies are shared with `make build`.
static_binary() {
    local built
    built=$(cargo rustc --release --locked -p haulout --bin haulout --message-format=json-render-diagnostics \
        -- -C target-feature=+crt-static -C strip=symbols | sed -n 's/.*"executable":"\([^"]*\)".*/\1/p')
    install -D -m 0755 "$built" "$1"
    if readelf --program-headers "$1" | grep INTERP >/dev/null; then
        die "the binary is not static; install the static C library (libc6-dev or glibc-static)"
    fi
}

dist() {
    local name top
    name=haulout-$version-linux-$(uname -m)
    top=$stage/$name
    static_binary "$top/haulout"
    ln -s haulout "$top/kubectl-haulout"
    mkdir -p "$top/deploy" dist
    cp -R LICENSE README.md docs "$top"
    cp -R deploy/crds.yaml deploy/haulout.yaml deploy/helm "$top/deploy"
    tar --create --gzip --sort=name --owner=0 --group=0 --numeric-owner --file "dist/$name.tar.gz" -C "$stage" "$name"
    (cd dist && sha256sum "$name.tar.gz" >"$name.tar.gz.sha256")
    echo "dist/$name.tar.gz"
}

image() {
    local engine roots
    engine=${ENGINE:-$(command -v buildah podman docker | sed -n 1p || true)}
    command -v "$engine" >/dev/null || die "install buildah, podman or docker, or set ENGINE to one"
    static_binary "$stage/haulout"
    # Mozilla's roots. This machine's may include private ones, which should not travel.
    roots=$(scripts/conda-env.sh ca-certificates ca-certificates)/ssl/cacert.pem
    install -m 0644 "$roots" "$stage/ca-certificates.crt"
    "$engine" build --file deploy/Containerfile --tag "$1" --label "org.opencontainers.image.version=$version" "$stage"
    echo "$1"
}

case ${1:-} in
dist) dist ;;
image) image "${2:-haulout:$version}" ;;
*) die "usage: package.sh dist | image [NAME]" ;;
esac
