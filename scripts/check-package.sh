#!/usr/bin/env bash
# Builds the archive and the image, and fails unless they are what the manual says. Needs buildah.
set -euo pipefail
cd "$(dirname "$0")/.."

expect() {
    [[ $2 == "$3" ]] && return
    echo "check-package.sh: $1 should be '$3', but is '$2'" >&2
    exit 1
}

work=$(mktemp -d)
image=localhost/haulout-check:$$
container=haulout-check-$$
trap '{ buildah rm "$container"; buildah rmi "$image"; } >/dev/null 2>&1 || true; rm -rf "$work"' EXIT

archive=$(scripts/package.sh dist)
(cd dist && sha256sum --check --quiet "${archive#dist/}.sha256")
tar --extract --file "$archive" --strip-components=1 -C "$work"
"$work/kubectl-haulout" crds --all | diff -u "$work/deploy/crds.yaml" -
diff -r deploy/helm "$work/deploy/helm"

ENGINE=buildah scripts/package.sh image "$image" >/dev/null
settings=$(buildah inspect --type image --format '{{.OCIv1.Config.User}} {{.OCIv1.Config.Entrypoint}}' "$image")
expect "the image's user and entry point" "$settings" "65532:65532 [/haulout]"
buildah push --quiet --disable-compression "$image" "dir:$work/image"
layer=$(find "$work/image" -type f -size +1M)
expect "the image's files" "$(tar --list --file "$layer" | grep -v '/$' | sort | xargs)" \
    "etc/ssl/certs/ca-certificates.crt haulout"

# With no C library in the image, only a static binary starts. It compiles the default plugins.
buildah from --quiet --pull=false --name "$container" "$image" >/dev/null
echo '{}' | buildah run "$container" -- /haulout config check -
