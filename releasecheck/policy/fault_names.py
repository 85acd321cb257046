"""What a waiver's `fault` may say. Configs hold these names, so none may change."""

from releasecheck.kernel import new_lines
from releasecheck.kernel.signatures import SIGNATURES
from releasecheck.npus.signature import JOB_TIMEOUT, TDR

EMPTY, CUT, ERROR, HANG = LOST_REPLIES = ("empty-reply", "cut-reply", "server-error", "hang")
GARBAGE, MALFORMED = "garbage", "malformed-reply"
CRASH = "backend-crash"
WRONG = "wrong-result"
"""What the row itself holds against replies that came in good order."""

ENDS_A_REQUEST = (TDR[0], JOB_TIMEOUT[0], CRASH)
"""The reply that is lost with one of these is a part of that fault."""

OF_A_REQUEST = (*LOST_REPLIES, GARBAGE, MALFORMED, CRASH, WRONG)
# The last is a line that the config's own `kernel_fail` forbids.
OF_THE_KERNEL = tuple(sorted({*(each.kind for each in SIGNATURES if each.fatal), new_lines.KIND, "site"}))
