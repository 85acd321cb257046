#!/bin/sh
# Shrinks a failure that wedges a board in a labgrid lab, with a power cycle before each try:
#
#   LG_PLACE=my-board sh labgrid-shrink.sh failed.jsonl failure.json --url my-board:13305
#
# The kernel log comes from the serial console, which outlasts a power cycle. That needs microcom on this
# machine, and a board that prints its kernel's errors there (boot it with loglevel=7, and without quiet).
set -eu
: "${LG_PLACE:?names the place}"
record=$1 out=$2
shift 2

labgrid-client acquire
log=$(mktemp)
labgrid-client console --listenonly --loop --logfile "$log" > /dev/null &
console=$!
trap 'labgrid-client release; kill $console 2> /dev/null || true; rm -f "$log"' EXIT
trap 'exit 3' INT TERM

# --ready-wait covers the boot.
releasecheck shrink "$record" --out "$out" --reset 'labgrid-client power cycle' \
    --kernel-log "$log" --ready-wait 300 "$@"
