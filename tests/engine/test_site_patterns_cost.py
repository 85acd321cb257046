"""The log is scanned anew for each line of the result. A site's slow pattern must be paid for only once."""

from collections import Counter

from releasecheck.text import patterns
from tests.scripted import good_reply


def test_no_line_is_charged_to_the_time_budget_twice(board, config, monkeypatch):
    charged = Counter()

    def search(compiled, text, limit_s):
        if limit_s == patterns._QUICK_S:
            return None  # Every search is a slow one.
        charged[text] += 1
        return False

    def chat(fields):
        board.machine.log(*(f"fan {len(board.chats)}.{number} turns" for number in range(150)))
        return good_reply(fields)

    monkeypatch.setattr(patterns, "_search", search)
    monkeypatch.setattr(patterns, "_budget", patterns._Budget())
    board.chat = chat
    ran = board.run(
        "--config", config("kernel_fail = '.an .* stalled'"), "--repeat", 15, rows=["chat-npu", "k*"]
    )
    patterns._search_within_budget.cache_clear()
    assert ran.code == 0, ran
    assert len(charged) > patterns._search_within_budget.cache_info().maxsize
    assert set(charged.values()) == {1}
