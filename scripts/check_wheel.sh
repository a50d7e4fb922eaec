#!/usr/bin/env bash
# Builds the wheel, installs it in a new environment outside the checkout, and runs the main job.
set -euo pipefail
cd "$(dirname "$0")/.."
smoke_test="$PWD/scripts/smoke_test.py"
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT

.venv/bin/python -m pip wheel --quiet --no-deps --wheel-dir "$place" .
.venv/bin/python -m venv "$place/env"
cd "$place"
env/bin/python -m pip install --quiet --no-compile --disable-pip-version-check ./barb-*.whl

export BARB_HOME="$place/home"
env/bin/barb-tui --help > /dev/null
env/bin/barb backtest short "gap > 50" --stop-loss 20 --period 2024 > card.txt
head -n 1 card.txt
env/bin/python -I "$smoke_test"
