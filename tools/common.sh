# Sourced by each check: stop at the first failure, and work in a scratch folder that is removed afterwards.
set -euo pipefail
source=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# environment NAME PYTHON PIP-ARGUMENT...
environment() {
    "$2" -m venv "$scratch/$1"
    "$scratch/$1/bin/pip" install --quiet --disable-pip-version-check "${@:3}"
}
