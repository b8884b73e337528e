#!/usr/bin/env bash
# Runs promtool, which has had a package of its own since Debian 13.
set -euo pipefail
promtool=$("$(dirname "$0")/debian-program.sh" promtool promtool prometheus)
exec "$promtool" "$@"
