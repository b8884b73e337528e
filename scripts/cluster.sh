# shellcheck shell=bash
# Sourced by demo.sh and lab.sh: a lab with Haulout running in it, gone when the script ends.

pids=()

stop_cluster() {
    # The operator goes first, while it can still give up its lease.
    for pid in ${pids[@]+"${pids[@]}"}; do
        kill "$pid" 2>/dev/null || true
        wait "$pid" 2>/dev/null || true
    done
    pids=()
}

# await PID LOG COMMAND...: repeats a command until it succeeds, or the process has died.
await() {
    local pid=$1 log=$2
    shift 2
    until "$@"; do
        if ! kill -0 "$pid" 2>/dev/null; then
            cat "$log" >&2
            exit 1
        fi
        sleep 0.1
    done
}

# start_cluster BIN_DIR WORK_DIR
start_cluster() {
    start_lab "$1" "$2"
    start_operator "$2"
}

# start_lab BIN_DIR WORK_DIR [FLAG...]: puts haulout and kubectl on PATH, and sets KUBECONFIG.
start_lab() {
    local bin=$1 work=$2
    shift 2
    trap stop_cluster EXIT
    trap 'exit 130' INT TERM HUP
    mkdir -p "$work/plugins"
    export PATH=$bin:$work:$PATH KUBECONFIG=$work/kubeconfig KUBECACHEDIR=$work/kubectl-cache
    unset HAULOUT_NAMESPACE

    echo "Starting etcd, the API server, the controller manager and the scheduler." \
        "The first run fetches them."
    # Logs are named for this process, so that a second run is refused without harming the first.
    local log=$work/lab.$$.log
    haulout-lab up --dir "$work" "$@" >"$log" 2>&1 &
    pids=("$!")
    await "$!" "$log" grep -qs '^export KUBECONFIG' "$log"
    rm "$log"

    haulout crds | kubectl apply -f -
    kubectl wait --for=condition=Established crd/nodemaintenances.haulout.dev >/dev/null
    kubectl create namespace haulout-system
}

# start_operator WORK_DIR [FLAG...]: returns once it leads. Its pid is then the first of `pids`.
start_operator() {
    local work=$1 log=$1/operator.log
    shift
    : >"$log"
    haulout run --plugin-dir "$work/plugins" --http-addr 127.0.0.1:0 --log-level info "$@" 2>"$log" &
    pids=("$!" "${pids[@]}")
    await "$!" "$log" grep -q leading "$log"
}
