# shellcheck shell=sh
# ssh_wrapper.sh MAILBOX SSH [ARGS]: runs SSH for Ansible, and streams what Ansible would hold in memory.
# Ansible takes a command's input in one piece. It gives the output only at the end, and none if the
# connection is lost. The lines before each marker pass through, as `become` asks for its password there.
mailbox=$1
shift
echo $$ >"$mailbox/pid"

send_archive() {
    exec 2>/dev/null
    while IFS= read -r line; do
        [ "$line" != releasecheck-archive-follows ] || exec cat "$mailbox"/archive/*
        printf '%s\n' "$line"
    done
}

keep_record() {
    while IFS= read -r line; do
        [ "$line" != releasecheck-record-follows ] || exec cat >>"$mailbox/stream"
        printf '%s\n' "$line"
    done
}

keep_errors() { "$@" 2>&1 >&3 | tee -a "$mailbox/errors" >&2; } 3>&1

# The sender is in the background, so that we end with ssh even if Ansible still waits to send something.
# The exit code is not ssh's, so Ansible's `retries` never starts the gate again on a board that rebooted.
exec 4<&0
{ send_archive <&4 & } | keep_errors "$@" | keep_record
