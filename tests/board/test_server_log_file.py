"""--server-log."""

import asyncio

import pytest

from releasecheck.board.server_log.log_file import FileAndStream, LogFile
from releasecheck.board.server_log.watch import News, ServerLogWatch, Unreadable
from releasecheck.record.reading import open_record
from tests.in_process import on_a_bare_machine, releasecheck
from tests.scripted import good_reply, scripted


def append(path, text):
    with path.open("ab") as file:
        file.write(text if isinstance(text, bytes) else text.encode())


@pytest.fixture
def log(tmp_path):
    return tmp_path / "server.log"


@pytest.fixture
def follow():
    """Begins to follow a source, and gives the function that takes what is new."""
    watches = []

    def follow(source):
        watches.append(watch := ServerLogWatch(source, lambda line: None))
        asyncio.run(watch.begin())
        return lambda: asyncio.run(watch.take())

    yield follow
    for watch in watches:
        watch.close()


def test_it_follows_the_file_through_rotation_and_says_what_a_truncation_lost(log, follow):
    append(log, "before the run\n")
    take = follow(LogFile(str(log)))
    append(log, b"\x1b[31mone\x1b[0m\r\ntw")
    assert take().lines == ("one",)
    append(log, "o\n")
    log.rename(log.with_name("server.log.1"))
    append(log, "three\nlast words")
    assert (take().lines, take().lines) == (("two", "three"), ("last words",))
    log.write_text("four\n")
    after = take()
    assert (after.lines, "was truncated" in after.unread) == (("four",), True)


def test_a_file_that_is_made_late_is_read_whole_and_a_folder_is_no_log(log, follow):
    take = follow(LogFile(str(log)))
    assert "No such file" in take().unread
    append(log, "hello\n")
    assert take().lines == ("hello",)
    assert "not a regular file" in follow(LogFile(str(log.parent)))().unread


def test_a_flood_is_bounded_and_an_error_in_it_is_kept(log, follow):
    take = follow(LogFile(str(log)))
    chatter = f"{'all is well ' * 80}\n"
    append(log, chatter * 50 + "the cause\nGGML_ASSERT(x)\n" + chatter * 8000 + "the end\n")
    kept = take()
    assert {"the cause", "GGML_ASSERT(x)", "the end"} <= set(kept.lines)
    assert len("".join(kept.lines)) < 10_000
    assert "bytes were passed over" in kept.unread


@pytest.mark.parametrize(
    ("streams", "kept"), [(True, ("filed", "both", "streamed")), (False, ("both", "filed"))]
)
def test_a_file_adds_to_the_servers_own_log_and_stands_in_where_there_is_none(log, follow, streams, kept):
    class Stream:
        async def skip_to_end(self):
            if not streams:
                raise Unreadable("HTTP 404")

        async def read(self):
            return News(["both", "streamed"])

    take = follow(FileAndStream(LogFile(str(log)), Stream()))
    append(log, "both\nfiled\n")
    taken = take()
    assert (taken.lines, taken.unread) == (kept, None)


def test_a_run_keeps_the_lines_with_their_request(log, tmp_path):
    def answer(fields):
        append(log, "an error that the server got over\n")
        return good_reply(fields)

    log.touch()
    with on_a_bare_machine(), scripted(answer) as server:
        ran = releasecheck(
            *server.options, "--row", "chat", "--server-log", log, "--record", tmp_path / "run"
        )
    assert (ran.code, "server's log" in ran.out) == (0, False), ran
    with open_record(str(tmp_path / "run")) as saved:
        chat = next(each for each in saved.journal.record.exchanges if each.request.row == "chat")
    assert chat.server_log.lines == ("an error that the server got over",)
