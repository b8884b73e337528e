# shellcheck shell=bash disable=SC2154
# Converts two simulated Portworx clusters while the operator is killed. Sourced by demo.sh, which
# sets `target` and `pids`.

work=$target/demo

field() {
    kubectl get -n portworx storagemigration/store-v2 -o "jsonpath=$1"
}

# start_portworx LAB_FLAG...
start_portworx() {
    start_lab "$target/release" "$work" --pace 250 "$@"
    show kubectl create configmap -n haulout-system haulout --from-file="config.yaml=$work/portworx.yaml"
    start_operator "$work" --enable node-drain --lease-duration 3s
}

# Succeeds once a NodeDrain is in this phase, or the migration is over.
has_reached() {
    [[ $(field '{.status.phase}') =~ Completed|Failed ||
        " $(kubectl get -n portworx nodedrains -o 'jsonpath={.items[*].status.phase}') " == *" $1 "* ]]
}

# convert PHASE...: kills the operator when a NodeDrain reaches each phase in turn.
convert() {
    for phase in "$@"; do
        await "${pids[0]}" "$work/operator.log" has_reached "$phase"
        expect "the migration" "$(field '{.status.phase}')" InProgress
        say "A node has reached $phase. Kill the operator, and start another."
        show kill -KILL "${pids[0]}"
        wait "${pids[0]}" 2>/dev/null || true
        pids=("${pids[@]:1}")
        show kubectl get -n portworx nodedrains
        start_operator "$work" --enable node-drain --lease-duration 3s
    done
    show haulout status
    await "${pids[0]}" "$work/operator.log" has_reached "the end"
    show kubectl get -n portworx storagemigrations,nodedrains
    field '{.status.message}{"\n"}'
    expect "the migration" "$(field '{.status.phase}')" Completed

    say "The simulator's own account: every node's true format, and any replica that was lost."
    show haulout-lab verdict --dir "$work" --converted
    stop_cluster
}

say "Three storage nodes on local drives. As in real Portworx, their format cannot be read."
start_portworx --portworx 3
show kubectl apply -f examples/manifests/storage-migration.yaml
kubectl wait -n portworx storagemigration/store-v2 --for='jsonpath={.status.blockers[0].name}=FewNodesAcknowledged' >/dev/null
show haulout status
expect "what has been drained" "$(kubectl get -n portworx nodedrains -o name)" ""

say "Three nodes have no spare for a third replica. Accept that, and it starts."
show kubectl patch -n portworx storagemigration/store-v2 --type merge -p '{"spec":{"acknowledgeThreeNodes":true}}'
convert Running NodeWipeRunning RestoringVolumeReplicas

say "Six storage nodes and three without storage, on cloud drives, with TLS and tokens."
start_portworx --portworx 6 --storageless 3 --cloud --secure --publish-format
show haulout plan --migration
show kubectl apply -f examples/manifests/storage-migration.yaml
convert Running DeletingOfflineNodes PxRestarting Running

say "Done. Both clusters are converted, and every volume is whole."
