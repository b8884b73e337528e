# shellcheck shell=bash disable=SC2154
# Drains a node past a custom check. Sourced by demo.sh, which sets `target` and `pids`.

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
