# shellcheck shell=sh
# tap.sh STREAM ERRORS SSH [ARGS]: runs SSH for Ansible, and keeps what the board says as it comes.
# Ansible gives a command's output only at its end, and none of it if the connection is lost.
stream=$1 errors=$2
shift 2

# Ansible still sees all that comes before the record: `become` waits for a line there.
divert_record() {
    while IFS= read -r line; do
        [ "$line" != releasecheck-record-follows ] || exec cat >>"$stream"
        printf '%s\n' "$line"
    done
}

# The exit code is not ssh's, so Ansible's `retries` never starts the gate again on a board that rebooted.
{ "$@" 2>&1 >&3 | tee -a "$errors" >&2; } 3>&1 | divert_record
