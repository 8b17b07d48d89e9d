import json

import pytest


@pytest.fixture(scope="module")
def records(program, tmp_path_factory):
    path = tmp_path_factory.mktemp("records") / "games.jsonl"
    program.output("selfplay", "connect4", "--model", "uniform", "--games", 3, "--out", path)
    return path.read_bytes()


@pytest.mark.parametrize("line_end", [b"\r\n", b"\r", b"\n\n"])
def test_any_line_ends_and_a_byte_order_mark_are_read(program, records, tmp_path, line_end):
    clean, saved = tmp_path / "clean", tmp_path / "saved"
    clean.write_bytes(records)
    saved.write_bytes(b"\xef\xbb\xbf" + records.rstrip().replace(b"\n", line_end))
    assert program.output("replay", saved) == program.output("replay", clean)


@pytest.mark.parametrize("tail", [b"", b"\0" * 50], ids=["killed", "power cut"])
@pytest.mark.parametrize("missing", [2, 100])
def test_a_file_that_is_cut_off_mid_line_still_reads(program, records, tmp_path, missing, tail):
    path = tmp_path / "games.jsonl"
    path.write_bytes(records[:-missing] + tail)
    result = program.run("replay", path, "--json")
    assert (result.returncode, json.loads(result.stdout)["games"]) == (0, 2)
    assert "games.jsonl:3: the last line is cut off" in result.stderr

    # Anywhere else, a broken line is damage and not a crash.
    path.write_bytes(records[:-missing] + b"\n" + records)
    assert "games.jsonl:3: this is no game record" in program.error("replay", path)


def test_a_line_without_end_and_utf_16_are_refused_by_name(program, records, tmp_path):
    assert "zero:1: the line is longer than 16 MiB" in program.error("replay", "/dev/zero")
    (path := tmp_path / "games.jsonl").write_text(records.decode(), encoding="utf-16")
    assert "games.jsonl:1: the text is in UTF-16" in program.error("replay", path)


def test_sgf_is_sent_to_the_viewer(program, tmp_path):
    (path := tmp_path / "game.SGF").write_text("(;SZ[9];B[aa])")
    assert "is SGF, which `elf view` shows" in program.error("replay", path)
