# shellcheck shell=bash disable=SC2154
# Drains six simulated simplyblock workers at once with kubectl. Sourced by demo.sh.

# shellcheck source=scripts/demos/simplyblock.sh
source scripts/demos/simplyblock.sh

workers=(worker-{1..6})
drains=()

# Succeeds once some `kubectl drain` has ended, and puts its index in `next`.
has_ended() {
    for next in "${!drains[@]}"; do
        kill -0 "${drains[next]}" 2>/dev/null || return 0
    done
    return 1
}

# are_in PHASE COUNT
are_in() {
    [[ $(node_set "{.status.drainCoordination[?(@.phase==\"$1\")].hostname}" | wc -w) -eq $2 ]]
}

show_coordination() {
    echo "\$ kubectl get storagenodeset simplyblock-node -n simplyblock -o jsonpath='{.status.drainCoordination}' | jq ."
    # Nothing else here needs jq.
    if command -v jq >/dev/null; then
        node_set '{.status.drainCoordination}' | jq .
    else
        node_set '{.status.drainCoordination}{"\n"}'
    fi
}

reboot_worker() {
    kubectl annotate node "$1" --overwrite lab.haulout.dev/health=not-ready >/dev/null
    kubectl wait "node/$1" --for=condition=Ready=false >/dev/null
    kubectl annotate node "$1" lab.haulout.dev/health- >/dev/null
    kubectl wait "node/$1" --for=condition=Ready >/dev/null
}

say "Six storage workers, each with a database. Their budgets stand before any cordon."
start_simplyblock "${#workers[@]}"
show kubectl get pdb -n simplyblock

say "An upgrade tool that knows nothing of storage drains all six at once."
for worker in "${workers[@]}"; do
    # The storage pods have no controller, which kubectl accepts only with --force.
    echo "\$ kubectl drain $worker --force --ignore-daemonsets &"
    kubectl drain "$worker" --force --ignore-daemonsets --timeout 10m >"$work/$worker.log" 2>&1 &
    drains+=("$!")
    pids+=("$!")
done
eventually are_in draining 1
eventually are_in detected 5
show_coordination
show haulout status

for _ in "${workers[@]}"; do
    eventually has_ended
    worker=${workers[next]}
    wait "${drains[next]}" || { cat "$work/$worker.log" >&2 && exit 1; }
    unset "drains[next]"
    say "The drain of $worker has ended. Reboot it, and give it back."
    show kubectl get workerdrains
    expect "the worker that may be switched off" \
        "$(kubectl get workerdrains -o 'jsonpath={.items[?(@.status.phase=="draining")].metadata.name}')" "$worker"
    reboot_worker "$worker"
    show kubectl uncordon "$worker"
done
pids=("${pids[@]:0:2}")

eventually are_in complete "${#workers[@]}"
show kubectl get storagenodeset simplyblock-node -n simplyblock
judge
expect "the restarts" "$(grep -o 'restarts: [0-9]*' <<<"$verdict")" "restarts: ${#workers[@]}"

say "Done. The workers went down one at a time, and no volume was ever unavailable."
