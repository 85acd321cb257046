"""The records that fleet brings back are kept like any other."""

import stat

CUT_SHORT = '{"event":"run-started","format":"releasecheck-record"}\n'


def test_they_are_private_and_an_unfinished_one_is_kept(lab, stand_in):
    lab.add("board")
    (records := lab.folder / "records").mkdir()
    (records / "board.jsonl").write_text(CUT_SHORT)
    ran = lab.fleet("--records", records, "--bundle", stand_in('echo "a line" >"$record"'))
    assert "board.kept-1.jsonl" in ran.err, ran
    found = {path.name: (path.read_text(), path.stat().st_mode & stat.S_IRWXO) for path in records.iterdir()}
    assert found == {"board.jsonl": ("a line\n", 0), "board.kept-1.jsonl": (CUT_SHORT, 0)}
