#!/usr/bin/env bash
# Leaves a lab and its operator up until Ctrl-C. Run it through `make lab`.
set -euo pipefail
target=$(cd "${1:?usage: lab.sh TARGET_DIR}" && pwd)
cd "$(dirname "$0")/.."
# shellcheck source=scripts/cluster.sh
source scripts/cluster.sh

start_cluster "$target/release" "$target/lab"
cat <<TEXT

The lab is up: three simulated nodes, a Deployment with a PDB, and the operator. In another shell:

  export KUBECONFIG=$(printf %q "$KUBECONFIG") PATH=$(printf %q "$target/release:$target/lab"):\$PATH
  haulout drain worker-1
  haulout release worker-1

Drop plugins into $target/lab/plugins.
The operator logs to $target/lab/operator.log. Ctrl-C removes the cluster.
TEXT
wait "${pids[0]}"
