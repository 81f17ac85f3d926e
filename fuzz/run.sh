#!/bin/sh
# Fuzzes on the stable toolchain, with no tool to install: fuzz/run.sh [SECONDS [TARGET...]]
# An input that fails is kept in fuzz/artifacts.
set -eu
cd "$(dirname "$0")"
seconds=${1:-60}
[ $# -gt 1 ] && shift || set -- framing model_stream patch

export RUSTFLAGS="-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
-Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
-Cllvm-args=-sanitizer-coverage-trace-compares"
for target; do
    mkdir -p artifacts "corpus/$target"
    # Naming the platform keeps those flags away from build scripts.
    cargo run --target host-tuple --bin "$target" -- "corpus/$target" "seeds/$target" \
        -max_total_time="$seconds" -max_len=4096 -timeout=10 -artifact_prefix="artifacts/$target-" -print_final_stats=1
done
