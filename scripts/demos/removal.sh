# shellcheck shell=bash disable=SC2154
# Removes a simulated simplyblock storage node that has a pinned volume. Sourced by demo.sh.

# shellcheck source=scripts/demos/simplyblock.sh
source scripts/demos/simplyblock.sh

pin=simplyblock.io/selected-storage-node

id_on() {
    node_set "{.status.nodes[?(@.hostname==\"$1\")].uuid}"
}

phase() {
    kubectl get -n simplyblock storagenodeops/remove-worker-1 -o 'jsonpath={.status.phase}'
}

is_pinned() {
    [[ $(kubectl get events -n simplyblock --field-selector reason=PinnedVolumeBlocking -o name) ]]
}

is_over() {
    [[ $(phase) =~ Succeeded|Failed ]]
}

say "Four storage workers. The volume of db-1 is pinned to the storage node on worker-1."
start_simplyblock 4
show kubectl get storagenodes -n simplyblock
show kubectl annotate pvc db-1 "$pin=$(id_on worker-1)"

say "Ask for that node's removal. The pin holds it up before anything has changed."
cat >"$work/removal.yaml" <<YAML
apiVersion: storage.simplyblock.io/v1alpha1
kind: StorageNodeOps
metadata: {name: remove-worker-1, namespace: simplyblock}
spec:
  storageNodeRef: $(kubectl get storagenodes -n simplyblock -o 'jsonpath={.items[?(@.spec.workerNode=="worker-1")].metadata.name}')
  action: remove
YAML
show cat "$work/removal.yaml"
show kubectl apply -f "$work/removal.yaml"
eventually is_pinned
show kubectl get events -n simplyblock --field-selector reason=PinnedVolumeBlocking
expect "what is still on worker-1" "$(haulout-lab verdict --dir "$work" | grep -c 'is on worker-1')" 2

say "Send the volume to worker-3 instead. The removal goes on at once."
show kubectl annotate pvc db-1 "$pin=$(id_on worker-3)" --overwrite
eventually is_over
show kubectl get storagenodeops -n simplyblock
expect "the removal" "$(phase)" Succeeded

judge
expect "the pinned volume" "$(grep '^db-1 ' <<<"$verdict")" "db-1 is on worker-3"
expect "the storage node" "$(grep '^worker-1:' <<<"$verdict")" "worker-1: Removed, volumes: 0"

say "Done. The storage node is gone, and its pinned volume is where it was sent."
