# Sourced by the scripts beside it: moves to the checkout and defines `use_environment`.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Put .venv on the PATH, with the project installed in it. `use_environment test` adds that extra.
# Set PYTHON to choose the interpreter that a new .venv is made from.
use_environment() {
    local extra=${1:-} python=${PYTHON:-python3} wanted
    # Install again when the dependencies change or the checkout moves.
    wanted="$PWD $(cksum <pyproject.toml)"
    local stamp=.venv/installed-${extra:-base}
    if ! .venv/bin/python -c 'import pip' 2>/dev/null || ! grep -qF "$PWD/.venv" .venv/bin/pip; then
        if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
            echo "microbayes needs Python 3.11 or later, which '$python' is not: set PYTHON to one" >&2
            exit 1
        fi
        "$python" -m venv --clear .venv
    fi
    if [[ ! -f $stamp || $(<"$stamp") != "$wanted" ]]; then
        echo "Installing microbayes${extra:+[$extra]} into .venv" >&2
        .venv/bin/python -m pip install --quiet --disable-pip-version-check -e ".${extra:+[$extra]}"
        echo "$wanted" | tee .venv/installed-base >"$stamp"
    fi
    export PATH=$PWD/.venv/bin:$PATH
}
