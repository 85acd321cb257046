# shellcheck shell=sh
# Sourced by each script beside this folder. Finds a Python that is new enough.

# launch MODULE [ARGS]: become a module of this folder, on the system's Python.
launch() {
    for python in python3 python3.14 python3.13 python3.12 python3.11 python; do
        if "$python" -I -S -c 'import sys; sys.exit(sys.version_info < (3, 11))' </dev/null >/dev/null 2>&1; then
            exec "$python" -I "${scripts:?}/devtools/launch.py" "$@"
        fi
    done
    echo "error: releasecheck needs Python 3.11 or newer, and PATH has none" >&2
    exit 3
}

# start ENVIRONMENT PROGRAM [ARGS]: become PROGRAM of .venv/ENVIRONMENT, once that is set up.
start() {
    launch environment "$@"
}
