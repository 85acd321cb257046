"""A model that cannot stop thinking is tested as fully as one that never thinks."""

import pytest

from releasecheck.sim import FAULTS, Fault, SimulatedBoard, model, thoughts
from tests.engine.simulated import gate
from tests.in_process import releasecheck

FORMS = {
    "thinks": "in the reasoning field",
    "thinks-in-tags": "between <think> tags",
    "thinks-with-no-opening-tag": "no opening tag",
}


@pytest.fixture
def short_thoughts(monkeypatch):
    """Still longer than the cap of any short answer."""
    monkeypatch.setattr(thoughts, "SHORTEST", 100)
    monkeypatch.setattr(thoughts, "LONGEST", 200)


def run(habit, *options, fault=None, dialect=None):
    with SimulatedBoard(dialect, fault, habits=[habit] if habit else []) as board:
        return gate_one_model(board, *options)


def gate_one_model(board, *options):
    return gate(board, "--model", board.state.models[0].id, "--seed", 7, "--idle", 0, *options)


def planted(act):
    return Fault(act.__name__, "", "", "", act)


def chats(board):
    return [body for path, body in board.state.requests if path.endswith("chat/completions") and body]


def with_room(board):
    return sum(body.get("max_tokens", 4096) > 1500 for body in chats(board))


@pytest.mark.parametrize(("habit", "form"), FORMS.items())
def test_the_answer_is_waited_for_and_the_cost_is_told(short_thoughts, habit, form):
    ran = run(habit, "--row", "chat")
    assert (ran.code, ran.messages["chat-npu"].split(" in ")[0]) == (0, "answered 'It is cold.'"), ran
    note = next(line for line in ran.out.splitlines() if "cannot be told not to" in line)
    assert form in note


def test_a_plain_model_is_sent_nothing_more_and_no_larger_cap():
    with SimulatedBoard() as board:
        ran = gate_one_model(board, "--row", "chat", "--row", "chat-structured")
        assert [body["max_tokens"] for body in chats(board)] == [32, 40, 40, 16]
    assert "thinks" not in ran.out


@pytest.mark.parametrize("row", ["chat-sampling", "chat-transcript"])
def test_a_thought_is_cut_short_where_no_answer_is_needed(short_thoughts, row):
    with SimulatedBoard(habits=["thinks"]) as board:
        ran = gate_one_model(board, "--row", row)
        # Two are the row's own. One learns how the model thinks, and one is the pulse.
        assert (ran.code, with_room(board)) == (0, 4), ran


@pytest.mark.slow
def test_what_standard_costs_on_a_model_that_thinks():
    """The docs give about 58,000 tokens. Nearly all are in the thoughts that are left to end."""
    with SimulatedBoard(habits=["thinks"]) as board:
        assert gate_one_model(board).code == 0
        assert with_room(board) <= 78


@pytest.mark.parametrize("habit", ["thinks", "thinks-with-no-opening-tag"])
def test_a_thought_that_holds_the_answer_is_no_right_answer(short_thoughts, habit):
    def answers_wrongly(state, turn):
        turn.say("I cannot tell.")

    with SimulatedBoard(fault=planted(answers_wrongly), habits=[habit]) as board:
        # Its parser leaves a cut thought in the content, with no mark.
        board.state.models[0].id = "nanbeige-FLM"
        ran = gate_one_model(board, "--row", "chat")
    assert (ran.code != 0, "never gave a right answer" in ran.out) == (True, True), ran


@pytest.mark.parametrize("habit", [None, "thinks-with-no-opening-tag"])
def test_a_thought_that_loops_fails(habit):
    def loops_quickly(state, turn):
        FAULTS["thought-loops"].act(state, turn)
        turn.slowness = 0

    ran = run(habit, "--row", "chat", fault=planted(loops_quickly))
    assert (ran.failed, "loops" in ran.messages["chat-npu"]) == (["chat-npu"], True), ran


@pytest.mark.parametrize("name", ["wrong-byte", "cap-ignored", "cut-call-finished"])
def test_a_fault_behind_the_thought_is_caught(short_thoughts, name):
    row = FAULTS[name].row
    assert run("thinks-with-no-opening-tag", "--row", row, fault=FAULTS[name]).failed == [row]


OWN_ROW = """
from releasecheck.api import Case, Row, Status, failed, made, passed

async def probe(board):
    await board.chat("sum", "What is 2+3?", max_tokens=12)
    await board.chat("cap", "Count from 1 to 50.", max_tokens=3)

def verdict(evidence):
    answer, cap = evidence.exchanges
    seen = (evidence.answer(answer), cap.reply.usage.completion_tokens)
    return passed("right") if seen == ("5", 3) else failed(str(seen))

def cases():
    for text, status in (("5", Status.PASS), ("6", Status.FAIL)):
        yield Case(text, made.evidence(made.chat("sum", text), made.chat("cap", "1", usage=(9, 3))), status)

ROW = Row(name="chat-own", catches="a wrong sum", probe=probe, verdict=verdict, cases=cases)
"""


def test_a_row_that_knows_nothing_of_thoughts_and_a_scenario_get_their_answers(short_thoughts, tmp_path):
    (tmp_path / "own.py").write_text(OWN_ROW)
    body = '{"messages": [{"role": "user", "content": "What is 2+3?"}], "max_tokens": 4}'
    (tmp_path / "sum.json").write_text(f'{{"requests": [{{"body": {body}, "expect": "5"}}]}}')
    for how in (
        ("--rows", tmp_path / "own.py", "--row", "chat-own"),
        ("--scenario", tmp_path / "sum.json", "--row", "scenario-sum"),
    ):
        with SimulatedBoard(habits=["thinks"]) as board:
            where = ("--url", board.url, "--kernel-log", "none", "--hardware", "skip", "--settle", 0)
            ran = releasecheck(*where, "--model", "sim-135m-GGUF", *how)
        assert (ran.code, set(ran.statuses.values())) == (0, {"PASS"}), ran


@pytest.mark.slow
def test_a_resumed_run_learns_again():
    with SimulatedBoard(habits=["thinks-with-no-opening-tag"]) as board:
        gate_one_model(board, "--row", "chat", "--row", "chat-bytes")
        record = board.root / "run.jsonl"
        lines = record.read_text().splitlines(keepends=True)
        stop = next(at for at, line in enumerate(lines) if '"row-started"' in line and "bytes" in line)
        record.write_text("".join(lines[:stop]))
        ran = gate(board, "--resume")
        assert "64 of 64" in ran.messages["chat-npu-bytes"], ran


def first_chunk_lost(state, turn):
    if turn.stream:
        turn.thought = ["", *turn.thought[1:]]


def thought_left_over(state, turn):
    if turn.previous and turn.previous.hung_up:
        # On a busy machine this server runs further ahead of its client than a real one would.
        sent = min(turn.previous.sent_chunks, 40)
        turn.think(turn.previous.thought[sent:][:6] + turn.thought)


def test_the_rest_of_an_abandoned_thought_is_found_before_later_hang_ups_blur_it(short_thoughts):
    ran = run("thinks", "--row", "chat-npu-disconnect", fault=planted(thought_left_over))
    assert "the rest of an abandoned thought" in ran.messages["chat-npu-disconnect"], ran
    assert ran.code == 1, ran


def thought_salad_past_512(state, turn):
    if turn.prompt_tokens == 512:
        turn.think(model.tokenize(model.word_salad(1)))


@pytest.mark.slow
@pytest.mark.parametrize("habit", FORMS)
@pytest.mark.parametrize(
    ("act", "row"),
    [
        (first_chunk_lost, "chat-npu-transcript"),
        (thought_left_over, "chat-npu-disconnect"),
        (thought_salad_past_512, "chat-npu-lengths"),
    ],
)
def test_a_fault_in_the_thought_alone_is_caught(habit, act, row):
    assert run(habit, "--row", row, fault=planted(act)).failed == [row]


@pytest.mark.slow
@pytest.mark.parametrize("dialect", ["lemonade", "fastflowlm", "llama.cpp"])
@pytest.mark.parametrize("habit", FORMS)
def test_the_healthy_twin_gets_the_statuses_of_a_plain_model(habit, dialect):
    plain, ran = (run(each, dialect=dialect) for each in (None, habit))
    assert (ran.code, ran.statuses) == (0, plain.statuses), ran


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        name
        for name, fault in FAULTS.items()
        if fault.row.startswith("chat")
        and not (fault.needs_baseline or fault.needs_all_models or fault.config)
        if fault.profile != "release"
    ],
)
def test_each_fault_is_caught_under_a_thinking_model(name, monkeypatch):
    fault = FAULTS[name]
    if name == "cut-character-error":
        # A cap can be aimed at one character only where the same request gets the same thought.
        monkeypatch.setattr(thoughts, "length", lambda _: 500)
    ran = run("thinks", "--row", fault.row, *["--timeout", 10] * fault.hangs, fault=fault)
    assert fault.row in ran.failed, ran
