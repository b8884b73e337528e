#!/usr/bin/env bash
# Drains a node past a custom check, and fails if any step goes otherwise. Run it through `make demo`.
set -euo pipefail
target=$(cd "${1:?usage: demo.sh TARGET_DIR}" && pwd)
cd "$(dirname "$0")/.."
# shellcheck source=scripts/cluster.sh
source scripts/cluster.sh

say() {
    if [[ -t 1 && -z ${NO_COLOR:-} ]]; then
        printf '\n\033[1m# %s\033[0m\n' "$*"
    else
        printf '\n# %s\n' "$*"
    fi
}

show() {
    echo "\$ ${*//$PWD\//}"
    "$@"
}

expect() {
    local what=$1 actual=$2 expected=$3
    if [[ $actual != "$expected" ]]; then
        echo "demo: $what should be '$expected', but is '$actual'" >&2
        exit 1
    fi
}

is_cordoned() {
    kubectl get node worker-1 -o 'jsonpath={.spec.unschedulable}'
}

work=$target/demo
rm -f "$work/plugins/change-freeze.wasm"
start_cluster "$target/release" "$work"

say "Three simulated nodes run a Deployment that may lose one pod at a time."
show kubectl get pods -o custom-columns=POD:.metadata.name,NODE:.spec.nodeName
show kubectl get pdb

say "Build a custom check, and drop it into the running operator's plugin folder."
show haulout plugin build examples/plugins/change-freeze
show cp examples/plugins/change-freeze/dist/change-freeze.wasm "$work/plugins/"
is_loaded() {
    [[ $(haulout plugin list) =~ change-freeze.*Ready ]]
}
await "${pids[0]}" "$work/operator.log" is_loaded
show haulout plugin list

say "Freeze worker-1, and ask for it anyway. The check holds the drain before the cordon."
show kubectl label node worker-1 example.com/freeze=true
show kubectl apply -f examples/manifests/node-maintenance.yaml
kubectl wait nodemaintenance/worker-1 --for='jsonpath={.status.blockers[0].reason}=CheckFailed' >/dev/null
show haulout status
expect "the cordon" "$(is_cordoned)" ""

say "Exempt the node in the ConfigMap. The drain goes ahead, with no restart."
show cat examples/manifests/config.yaml
show kubectl apply -f examples/manifests/config.yaml
show haulout drain worker-1 --timeout 2m
show kubectl get nodes
show kubectl get pods -o custom-columns=POD:.metadata.name,NODE:.spec.nodeName
expect "the cordon" "$(is_cordoned)" true
expect "what is left of web" "$(kubectl get pods -l app=web --field-selector spec.nodeName=worker-1 -o name)" ""

say "Bring it back."
show haulout release worker-1
show kubectl get nodes
expect "the cordon" "$(is_cordoned)" ""

say "Done. 'make lab' leaves such a cluster up for you."
