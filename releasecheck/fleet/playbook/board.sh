# shellcheck shell=sh disable=SC2154 # the variables and the last line are added by board_input.py
# A board's side of a fleet run. In: the API key on a line, then a tar of the bundle and the files.
# Out: the record as it is written, a \001 each second, and at last the gate's exit code on stderr.
folder='' gate='' relay='' pulse='' code=''
set -- "${tmpdir:-${TMPDIR-}}"
[ -n "$1" ] || set -- /tmp /var/tmp /dev/shm "${HOME-/}"

give_up() {
    printf 'releasecheck: %s\n' "$1" >&2
    code=3
    exit
}

# wait_while SECONDS COMMAND...
wait_while() {
    left=$1
    shift
    while [ "$left" -gt 0 ] && "$@" 2>/dev/null; do
        sleep 1
        left=$((left - 1))
    done
}

signal_gate() { kill -s "$1" -- "-$gate" 2>/dev/null || kill "-$1" "-$gate" 2>/dev/null || kill "-$1" "$gate" 2>/dev/null; }

leave() {
    trap '' HUP INT TERM PIPE
    if [ -n "$gate" ]; then
        signal_gate TERM
        # The relay ends when the gate and all its children have. A gate stuck in the driver never does.
        wait_while 5 kill -0 "$relay"
        signal_gate KILL
        kill "$relay" 2>/dev/null
    fi
    [ -z "$pulse" ] || { kill "$pulse" 2>/dev/null; wait "$pulse"; }
    [ -z "$folder" ] || rm -rf "$folder"
    [ -z "$code" ] || printf '\nreleasecheck-exit %s\n' "$code" >&2
}

# What a reboot left. A run in another container has a pid that we cannot see, but it has a pulse.
remove_abandoned() {
    for old in "$1"/releasecheck-fleet.*.*; do
        # shellcheck disable=SC3067 # dash and busybox have -O
        if [ -d "$old" ] && [ ! -L "$old" ] && [ -O "$old" ] && ! kill -0 "${old##*.}" 2>/dev/null; then
            rm -f "$old/alive"
            wait_while 3 [ ! -e "$old/alive" ]
            [ -e "$old/alive" ] || rm -rf "$old"
        fi
    done
}

make_folder() {
    # The bundle's loader cannot work from such a name.
    case $1 in *[:\;\$]*) why='its name holds one of : ; $' && return 1 ;; esac
    why='cannot write there'
    mkdir -m 700 "$1/$name.$$" 2>/dev/null || return
    folder=$1/$name.$$
    free_kb=$(df -Pk "$folder" 2>/dev/null | { read -r _ && read -r _ _ _ free _ && echo "$free"; })
    # df does not work without /proc. A full disk then shows when a write fails.
    case $free_kb in '' | *[!0-9]*) free_kb=$needed_kb ;; esac
    if [ "$free_kb" -lt "$needed_kb" ]; then
        why="only $((free_kb / 1024)) MB are free"
    elif { echo '#!/bin/sh' >"$folder/probe" && chmod 700 "$folder/probe" && "$folder/probe"; } 2>/dev/null; then
        return
    else
        why='programs cannot run from it'
    fi
    rm -rf "$folder"
    folder=
    return 1
}

# A write fails once the controller has gone, however it went. JSON never holds this byte.
beat() {
    trap '' PIPE
    trap exit TERM
    while sleep 1 && kill -0 $$; do
        true >"$folder/alive"
        printf '\001' || kill $$
    done
}

gate_this_board() {
    trap leave EXIT
    trap exit HUP INT TERM PIPE
    printf '\nreleasecheck-record-follows\n\001'
    IFS= read -r key
    reasons=
    for place; do remove_abandoned "$place"; done
    for place; do
        make_folder "$place" && break
        reasons="$reasons$place: $why; "
    done
    [ -n "$folder" ] || give_up "${reasons}set releasecheck_tmpdir to a folder with $((needed_kb / 1024 + 1)) MB free"
    beat 2>/dev/null &
    pulse=$!
    # Not tar's own warnings: a board without a clock finds every file to be from the future.
    why=$(tar -xof - -C "$folder" 2>&1 && mkfifo "$folder/record" 2>&1) || give_up "cannot copy the bundle: $why"

    { cat || cat >/dev/null; } <"$folder/record" 2>/dev/null &
    relay=$!
    (
        [ -z "$key" ] || export LEMONADE_API_KEY="$key"
        # The bundle unpacks here too, so one `rm` removes everything.
        export TMPDIR="$folder"
        # In a group of its own, a signal reaches the gate's children too.
        exec_gate "$(command -v setsid || echo env)" sh "$folder/releasecheck" run
    ) 3>"$folder/record" >/dev/null &
    gate=$!
    wait "$gate"
    code=$?
    signal_gate KILL
    wait "$relay"
    gate=
}

# After a connection was cut: see this run's folder go, and remove it if its owner cannot.
sweep_this_board() {
    for place; do
        for own in "$place/$name".*; do
            wait_while 8 [ -d "$own" ]
            rm -rf "$own"
        done
    done
}
