#!/usr/bin/env bash
# Every arm of the suites for facts. Runs are saved in results/ as they finish.
set -euo pipefail
cd "$(dirname "$0")/.."

evaluate() { .venv/bin/python -m hardwon eval "$@" --jobs "$(nproc)"; }

evaluate factconsolidation --data ../shared/data/factconsolidation \
    --arms off,append-only,keep-both,on --out results/factconsolidation
for suite in drift drift-files; do
    for split in clean noisy; do
        evaluate "$suite" --split "$split" \
            --arms off,append-only,last-write-wins,forget,tepa,on --out "results/$suite-$split"
    done
done
