#!/usr/bin/env bash
# Lints and type-checks the Python and JavaScript: SDKs, templates, examples and test plugins.
#
#   scripts/lint-guests.sh [--fix]
#
# The tools are fetched into the per-user cache, with pip and npm.
set -euo pipefail
cd "$(dirname "$0")/.."

folders=(plugins/scaffold/templates examples/plugins tests/e2e/authoring)
componentize=$(sed -n 's/^const VERSION: &str = "\(.*\)";$/\1/p' plugins/build/src/project/python.rs)
from_pypi=(ruff==0.16.9 mypy==2.3.0 "componentize-py==$componentize")
from_npm=(eslint@10.17.0 @eslint/js@10.0.1 prettier@3.10.3 typescript@7.1.2)

cache=${HAULOUT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/haulout}/tools
[[ $cache == /* ]] || cache=$PWD/$cache
pins=$({ python3 --version && echo "${from_pypi[*]} ${from_npm[*]}"; } | cksum)
tools=$cache/lint-${pins%% *}
mkdir -p "$cache"
scratch=$(mktemp -d "$cache/.lint.XXXXXX")
trap 'rm -rf "$scratch"' EXIT

if [[ ! -d $tools ]]; then
    echo "Fetching ${from_pypi[*]} ${from_npm[*]} into $tools" >&2
    PIP_ROOT_USER_ACTION=ignore python3 -m pip install --quiet --only-binary :all: \
        --target "$scratch/new" "${from_pypi[@]}"
    npm install --prefix "$scratch/new" --ignore-scripts --no-audit --no-fund --loglevel=error \
        "${from_npm[@]}" >&2
    # It appears whole, so an interrupted fetch never passes for a complete one.
    [[ -d $tools ]] || mv "$scratch/new" "$tools"
fi
export PATH=$tools/bin:$tools/node_modules/.bin:$PATH
export PYTHONPATH=$tools NODE_PATH=$tools/node_modules RUFF_NO_CACHE=true

scripts=()
while IFS= read -r file; do
    scripts+=("$file")
done < <(find plugins/sdk-js "${folders[@]}" -name '*.js' -o -name '*.ts')
if [[ ${1:-} == --fix ]]; then
    ruff check --fix-only plugins/sdk-python tests/e2e/intake "${folders[@]}"
    ruff format plugins/sdk-python tests/e2e/intake "${folders[@]}"
    prettier --print-width 100 --log-level warn --write "${scripts[@]}"
fi

ruff check plugins/sdk-python tests/e2e/intake "${folders[@]}"
ruff format --check plugins/sdk-python tests/e2e/intake "${folders[@]}"
componentize-py --quiet --wit-path wit --world preflight-plugin --world annotation-plugin \
    --world quarantine-plugin bindings "$scratch/bindings"
export MYPYPATH=plugins/sdk-python:$scratch/bindings
# One at a time, as every plugin's module has the same name. The generated bindings are not ours.
for source in plugins/sdk-python $(find "${folders[@]}" -name '*.py'); do
    mypy --strict --follow-imports=silent --no-site-packages --no-error-summary \
        --cache-dir "$scratch/mypy" "$source"
done

prettier --print-width 100 --log-level warn --check "${scripts[@]}"
eslint --config scripts/lint/eslint.config.cjs --max-warnings 0 plugins/sdk-js "${folders[@]}"
tsc --project scripts/lint/tsconfig.json
