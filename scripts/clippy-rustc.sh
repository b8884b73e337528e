#!/usr/bin/env bash
# A RUSTC_WORKSPACE_WRAPPER that compiles with clippy, and fails on any warning.
exec clippy-driver "$@" -D warnings
