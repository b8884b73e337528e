# shellcheck shell=bash disable=SC2154
# What the simplyblock scenarios share. `target` and `pids` are demo.sh's.

work=$target/demo

node_set() {
    kubectl get storagenodeset simplyblock-node -n simplyblock -o "jsonpath=$1"
}

# is_guarded WORKERS: whether each worker's storage pod is under its budget.
is_guarded() {
    [[ $(kubectl get pdb -n simplyblock -o 'jsonpath={.items[?(@.status.currentHealthy==1)].kind}' | wc -w) -eq $1 &&
        $(node_set '{.status.nodes[*].uuid}' | wc -w) -eq $1 ]]
}

# start_simplyblock WORKERS
start_simplyblock() {
    start_lab "$target/release" "$work" --simplyblock "$1"
    show kubectl create configmap -n haulout-system haulout --from-file="config.yaml=$work/simplyblock.yaml"
    kubectl wait --for=condition=Established crd --all >/dev/null
    kubectl apply -n simplyblock -f - <<YAML
apiVersion: storage.simplyblock.io/v1alpha1
kind: StorageCluster
metadata: {name: simplyblock-cluster}
spec: {maxConcurrentWorkerRestarts: 1}
---
apiVersion: storage.simplyblock.io/v1alpha1
kind: StorageNodeSet
metadata: {name: simplyblock-node}
spec:
  clusterName: simplyblock-cluster
  workerNodes: [$(seq -s , -f 'worker-%g' "$1")]
YAML
    start_operator "$work" --enable worker-drain,storage-node-ops
    eventually is_guarded "$1"
}

# Shows the verdict, and keeps it in `verdict`. Any harm fails it, as does a storage node that is down.
judge() {
    say "The simulator's own account."
    show haulout-lab verdict --dir "$work"
    verdict=$(haulout-lab verdict --dir "$work")
    expect "the outages" "$(grep -o 'ever unavailable: .*' <<<"$verdict")" "ever unavailable: 0"
    expect "at most one worker down" "$(grep -q 'most workers down: [01],' <<<"$verdict" && echo true)" true
}
