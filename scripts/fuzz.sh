#!/usr/bin/env bash
# Runs each property under libFuzzer, on stable Rust. It needs a C++ compiler.
#
#   scripts/fuzz.sh [SECONDS [WORDS]]    every property whose name has WORDS, for SECONDS each
#   scripts/fuzz.sh FILE                 the input that made one fail, again
#
# Corpora, logs and failing inputs are kept in `fuzzing` in the target folder.
set -euo pipefail

replay=''
[[ -f ${1:-} ]] && replay=$(realpath "$1")
cd "$(dirname "$0")/.."
seconds=${1:-60} words=${2:-}
[[ -z $replay ]] || words=$(basename "$(dirname "$replay")")
store=$(realpath -m "${CARGO_TARGET_DIR:-target}")/fuzzing

flags=(--cfg fuzzing -Cpasses=sancov-module)
for option in level=4 inline-8bit-counters pc-table trace-compares; do
    flags+=("-Cllvm-args=-sanitizer-coverage-$option")
done
# With --target, build scripts and macros are spared the flags.
binaries=$(RUSTFLAGS="${flags[*]}" cargo test --locked --no-run --message-format json-render-diagnostics \
    --profile fuzz --target "$(rustc --print host-tuple)" --features haulout-formats/fuzz --lib --test formats \
    --package=haulout-{formats,health,plugin-longhorn,plugin-maintenance-windows,plugin-portworx,plugin-simplyblock} |
    sed -n 's/.*"executable":"\([^"]*\)".*/\1/p' | sort)

status=2
while read -r binary; do
    crate=$(basename "${binary%-*}")
    for test in $("$binary" --list --format terse properties:: | sed 's/: test$//'); do
        name=${crate##*_}.${test##*::}
        [[ $name == *"$words"* ]] || continue
        [[ -z $replay ]] || HAULOUT_FUZZ=$replay exec "$binary" --exact "$test" --nocapture
        ((status != 2)) || status=0
        mkdir -p "$store/$name/corpus"
        if HAULOUT_FUZZ=$(printf '%s\n' "-max_total_time=$seconds" -timeout=10 -max_len=2048 -len_control=0 \
            -print_final_stats=1 "-artifact_prefix=$store/$name/" "$store/$name/corpus") \
            "$binary" --exact "$test" --nocapture >"$store/$name/log" 2>&1; then
            printf '%9d runs  %s\n' "$(sed -n 's/^stat::number_of_executed_units: *//p' "$store/$name/log")" "$name"
        else
            status=1
            echo "FAILED          $name"
            grep -a -A3 -e 'panicked at' -e '^SUMMARY' "$store/$name/log" | cut -c-2000 || true
            grep -a -o 'Test unit written to .*' "$store/$name/log" || true
        fi
    done
done <<<"$binaries"
((status != 2)) || echo "fuzz.sh: no property has '$words' in its name" >&2
exit "$status"
