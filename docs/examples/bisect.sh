#!/bin/sh
# Finds the commit that brought a failure in:
#
#   git bisect start BAD GOOD
#   git bisect run sh /path/to/bisect.sh ./build-and-deploy.sh /path/to/failure.json --url board:13305 ...
#
# The first argument is a command that puts the checked-out commit on the board. The second is a scenario that
# `releasecheck shrink` wrote, or a record. The rest are options of the gate. Keep all of these files outside
# the repository, whose own files change with each commit.
[ $# -ge 2 ] || { echo "usage: bisect.sh DEPLOY-COMMAND FAILURE [OPTION...]" >&2; exit 255; }
deploy=$1 failure=$2
shift 2
skip=125 abort=255

sh -c "$deploy" || exit $skip

# A commit whose server does not come up, or loads no model, says nothing about this failure.
# Leave these lines out if that is the failure.
releasecheck --row lemonade --row models "$@"
case $? in 0) ;; 1 | 3) exit $skip ;; *) exit $abort ;; esac

releasecheck replay "$failure" "$@"
case $? in
0) exit 0 ;;
1) exit 1 ;;
3) exit $skip ;; # It could not tell.
*) exit $abort ;; # A mistake in the options would mark every commit as bad.
esac
