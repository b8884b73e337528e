#!/usr/bin/env bash
# Looks after the Helm chart. Run it after deploy/crds.yaml is up to date.
#
#   scripts/chart.sh generate    write the chart's copy of the CRDs, and deploy/haulout.yaml
#   scripts/chart.sh check       fail if either is stale, or the chart's version is not the crate's
#   scripts/chart.sh lint        lint the chart, and check and test its alert rules
set -euo pipefail
cd "$(dirname "$0")/.."

chart=deploy/helm/haulout

die() {
    echo "chart.sh: $*" >&2
    exit 1
}

# One version, so that the manifest is the same on every machine.
helm() {
    KUBECONFIG=/dev/null "$(scripts/conda-env.sh kubernetes-helm-4.2.0 kubernetes-helm=4.2.0)/bin/helm" "$@"
}

manifest() {
    cat deploy/plain/before.yaml
    helm template haulout "$chart" --namespace haulout-system | grep -v -e '^# Source: ' -e '^$'
    cat deploy/plain/after.yaml
}

case ${1:-} in
generate)
    cp deploy/crds.yaml "$chart/files/crds.yaml"
    text=$(manifest)
    echo "$text" >deploy/haulout.yaml
    ;;
check)
    if ! { diff -u "$chart/files/crds.yaml" deploy/crds.yaml && manifest | diff -u deploy/haulout.yaml -; }; then
        die "a generated file is stale; run 'make generate'"
    fi
    version=$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)
    for line in "version: $version" "appVersion: \"$version\""; do
        grep -qxF "$line" "$chart/Chart.yaml" || die "$chart/Chart.yaml should have '$line', as Cargo.toml does"
    done
    ;;
lint)
    helm lint --strict --quiet "$chart"
    for values in examples/helm/*.yaml; do
        helm lint --strict --quiet "$chart" --values "$values"
    done
    scripts/promtool.sh check rules "$chart/files/alerts.yaml"
    scripts/promtool.sh test rules tests/alerts.yaml
    ;;
*)
    die "usage: chart.sh generate|check|lint"
    ;;
esac
