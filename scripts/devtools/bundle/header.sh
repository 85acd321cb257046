#!/bin/sh
# releasecheck as one file: this script, then a gzipped tar of Python, its C library and the gate.
# It unpacks itself once and needs only busybox's tools. It does without /dev/null, which a bare root lacks.
build=@BUILD@
machine=@MACHINE@
files=@FILES@
unpacked_kb=@UNPACKED_KB@
payload_line=@PAYLOAD_LINE@
tar_bytes=@TAR_BYTES@

# 3 is the gate's "unknown". 1 would say that the board failed.
give_up() {
    printf 'releasecheck: %s\n' "$1" >&2
    exit 3
}

payload() { tail -n "+$payload_line" <"$0"; }

# Only our own folder is trusted: in a shared place, anyone could have made one of this name.
# shellcheck disable=SC3067 # dash and busybox have -O
is_ours() { [ -d "$1" ] && [ ! -L "$1" ] && [ -O "$1" ]; }

# A cleaner of temporary files removes the ones that were not read lately, and leaves the rest.
is_whole() { [ -d "$1" ] && [ "$(find "$1" -type f | wc -l)" -ge "$files" ]; }

# Each of the next two sets $tree and succeeds, or fails. $1 is our private folder in one of the places.
reuse() {
    tree=$1/$build
    is_ours "$1" && is_whole "$tree" && error=$("$tree/bin/ld.so" --verify "$tree/bin/python" 2>&1)
}

unpack() {
    tree=$1/$build
    why=$(unpack_or_explain "$1" 2>&1) && return
    reasons=$(printf '%s\n  %s: %s' "$reasons" "${1%/*}" "$why")
    return 1
}

unpack_or_explain() (
    refuse() {
        printf '%s' "$1"
        exit 1
    }
    cannot_write() {
        error=$(echo "$1" | { read -r first_line && echo "$first_line"; })
        refuse "cannot write there (${error##*: })"
    }
    # df does not work without /proc. A full disk then shows when a write fails.
    refuse_if_full() {
        free_kb=$(df -Pk "$1" 2>&1 | { read -r _ && read -r _ _ _ free _ && echo "$free"; })
        case $free_kb in '' | *[!0-9]*) return ;; esac
        [ "$free_kb" -ge "$unpacked_kb" ] || refuse "it is too full: $((free_kb / 1024)) MB are free"
    }
    umask 077
    [ -d "${1%/*}" ] || refuse "there is no such folder"
    # The loader splits its search path at these.
    case $1 in *[:\;\$]*) refuse "its name holds one of : ; \$" ;; esac
    error=$(mkdir "$1" 2>&1) || [ -e "$1" ] || cannot_write "$error"
    is_ours "$1" || refuse "$1 is not a folder of this user"
    staging=$(mktemp -d "$1/unpacking.XXXXXX" 2>&1) || cannot_write "$staging"
    trap 'rm -rf "$staging"' EXIT
    trap 'exit 1' HUP INT TERM

    if [ -e "$tree" ]; then
        is_whole "$tree" || rm -rf "$tree"
    fi
    refuse_if_full "$1"
    error=$({ echo '#!/bin/sh' >"$staging/probe" && chmod 700 "$staging/probe"; } 2>&1) || cannot_write "$error"
    error=$("$staging/probe" 2>&1) || refuse "programs cannot run from it (mounted noexec?)"
    error=$({ mkdir "$staging/$build" && payload | gzip -dc | tar -xof - -C "$staging/$build"; } 2>&1) ||
        cannot_write "$error"
    # One rename makes it visible. When two runs race, the loser's rename fails and it uses the winner's tree.
    error=$(mv "$staging/$build" "$1/" 2>&1) || is_whole "$tree" || refuse "$error"
)

in_first_place_that_works() {
    if [ -n "${TMPDIR-}" ]; then
        "$1" "$TMPDIR/$private"
        return
    fi
    for place in /tmp /var/tmp /dev/shm "$(dirname -- "$0")"; do
        "$1" "$place/$private" && return
    done
    return 1
}

for tool in cat chmod dirname find gzip id mkdir mktemp mv rm tail tar uname wc; do
    error=$(command -v "$tool") || give_up "this file needs the program $tool, which is not on PATH"
done
[ "$(uname -m)" = "$machine" ] || give_up "this file was built for $machine, and this machine is $(uname -m)"
private=releasecheck-$(id -u)
reasons=

if ! in_first_place_that_works reuse; then
    # Any complaint of gzip's spoils the count. busybox's `gzip -t` would need /dev/null.
    [ "$({ payload | gzip -dc | wc -c; } 2>&1)" = "$tar_bytes" ] || give_up "$0 is damaged or cut short; copy it again"
    in_first_place_that_works unpack || give_up "found no place to unpack into.$reasons
Set TMPDIR to a folder that is writable, lets programs run and has $((unpacked_kb / 1024 + 1)) MB free."
fi

case $tree in /*) ;; *) tree=$PWD/$tree ;; esac
[ "$*" != --licenses ] || exec cat "$tree/LICENSES.txt"
# A preloaded library was built for the board's C library, not for ours.
unset LD_PRELOAD
exec "$tree/bin/ld.so" --inhibit-cache --library-path "$tree/lib" \
    "$tree/bin/python" -I -B -X utf8 "$tree/bin/releasecheck" "$@"
