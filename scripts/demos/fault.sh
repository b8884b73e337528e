# shellcheck shell=bash disable=SC2154
# Takes a node from a fault to its release. Sourced by demo.sh, which sets `target`.

is_cordoned() {
    kubectl get node worker-1 -o 'jsonpath={.spec.unschedulable}'
}

has_rules() {
    [[ $(haulout plugin list | grep rule-sets) == *Ready* ]]
}

is_drained() {
    [[ $(kubectl get node worker-1 -o 'jsonpath={.metadata.labels}') == *drain-succeeded* ]]
}

validation() {
    kubectl get validationrequests -o 'jsonpath={.items[*].status.phase}'
}

has_been_tested() {
    [[ $(validation) =~ Succeeded|Failed ]]
}

is_let_go() {
    [[ -z $(kubectl get quarantinedrains -o name) &&
        $(kubectl get node worker-1 -o 'jsonpath={.metadata.annotations}') != *haulout.dev/holds* ]]
}

report() {
    show haulout event send worker-1 --socket "$work/events.sock" \
        --agent gpu-health-monitor --component-class GPU --check GpuXidError --entity GPU=3 "$@"
}

work=$target/demo
start_lab "$target/release" "$work"
kubectl wait --for=condition=Established crd --all >/dev/null

say "A node that was drained for a fault is to pass a test. The lab passes any pod with this image."
cat >"$work/config.yaml" <<YAML
validation:
  tests:
    gpu-burn: {image: lab/pass}
  afterRepair:
    tests: [gpu-burn]
YAML
show cat "$work/config.yaml"
show kubectl create configmap haulout -n haulout-system --from-file "$work/config.yaml"
start_operator "$work" --events-socket "$work/events.sock" --events-node worker-1
eventually has_rules
show kubectl get pods -o custom-columns=POD:.metadata.name,NODE:.spec.nodeName

say "Fault: report a dead GPU on worker-1, as its health monitor would."
report --fatal --error-code 79 --action RESTART_BM --message "it has fallen off the bus"

say "Quarantine and drain: a bundled rule cordons the node, and its pods leave within their budget."
eventually is_drained
show kubectl get nodes -L dgxc.nvidia.com/nvsentinel-state -L haulout.dev/recommended-action
show kubectl get pods -o custom-columns=POD:.metadata.name,NODE:.spec.nodeName
show haulout status
expect "the cordon" "$(is_cordoned)" true
expect "what is left of web" "$(kubectl get pods -l app=web --field-selector spec.nodeName=worker-1 -o name)" ""

say "The node cannot be released while the fault is open."
code=0
show haulout release worker-1 || code=$?
expect "the exit code" "$code" 1

say "Recovery: the machine has been restarted, and the check passes again."
report --healthy

say "Validation: the node stays cordoned until a Job has tested it."
eventually has_been_tested
show kubectl get validationrequests -o wide
expect "the validation" "$(validation)" Succeeded

say "Release: the last hold is lifted."
eventually is_let_go
show kubectl get nodes
show kubectl get events --sort-by .metadata.resourceVersion \
    --field-selector reportingComponent=haulout -o custom-columns=OF:.involvedObject.kind,REASON:.reason,MESSAGE:.message
expect "the cordon" "$(is_cordoned)" ""

say "Done. From the fault to the release, nobody had to touch the node."
