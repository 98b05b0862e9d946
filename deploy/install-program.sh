#!/bin/sh
# Create or update a virtual environment with this checkout and the exact versions in uv.lock.
#
#   install-program.sh PYTHON FOLDER [EXTRA]
set -eu
[ $# = 2 ] || [ $# = 3 ] || { echo "usage: install-program.sh PYTHON FOLDER [EXTRA]" >&2 && exit 2; }
extra=${3:-parquet}
# An upgrade keeps PyTorch, if it was installed before.
[ ! -x "$2/bin/torchrun" ] || extra=torch
checkout=$(dirname "$(dirname "$(realpath "$0")")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$1" -m venv "$scratch/tools"
"$scratch/tools/bin/pip" install --quiet --no-cache-dir uv

# Build from a copy, so that no file owned by root is left in the checkout.
mkdir "$scratch/source"
(cd "$checkout" &&
    cp -R pyproject.toml uv.lock README.md LICENSE aldaemon workers "$scratch/source")

# Bytecode is compiled now because the service cannot write to FOLDER.
UV_PROJECT_ENVIRONMENT=$(realpath -m "$2") "$scratch/tools/bin/uv" sync \
    --project "$scratch/source" --python "$1" --frozen --no-default-groups --extra parquet \
    --extra "$extra" --no-editable --reinstall-package aldaemon --compile-bytecode --no-cache
