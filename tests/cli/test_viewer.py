"""The server of `elf play` and `elf view`, and play in the terminal."""

import contextlib
import http.client
import json
import shutil
import time
from urllib.parse import urlsplit

import pytest
import torch
from go_rules import GNU_GO
from viewer import served

import elf


class Client:
    def __init__(self, address):
        self.host = urlsplit(address).netloc

    def send(self, method, path, body=None, **headers):
        with contextlib.closing(http.client.HTTPConnection(self.host, timeout=60)) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return response.status, response.read().decode(errors="replace")

    def call(self, name, **query):
        status, text = self.send("POST", f"/api/{name}", json.dumps(query))
        assert status == 200, text
        return json.loads(text)

    def refusal(self, name, **query):
        status, text = self.send("POST", f"/api/{name}", json.dumps(query))
        assert status == 400, text
        return text

    def settled(self, **wishes):
        while (state := self.call("state", **wishes))["play"]["busy"]:
            time.sleep(0.005)
        return state

    def move(self, move):
        self.call("move", move=move, step=len(self.settled()["steps"]))
        return self.settled()

    def games(self, first=0):
        while not (found := self.call("games", first=first, count=25))["complete"]:
            pass
        return found


@pytest.fixture
def start():
    with contextlib.ExitStack() as stack:
        yield lambda *words: Client(stack.enter_context(served(*words)))


def moves(state):
    return ["/".join(filter(None, step["labels"])) for step in state["steps"]]


def test_what_is_foreign_oversized_or_illegal_is_refused_and_the_game_goes_on(start):
    client = start("play", "connect4", "simple")
    host, port = client.host.split(":")
    assert host == "127.0.0.1"
    move = json.dumps({"move": "4", "step": 0})
    for headers in (
        {"Host": "example.invalid"},
        {"Host": f"127.0.0.1.example.invalid:{port}"},
        {"Host": "localhost:1@example.invalid"},
        {"Host": ""},
        {"Origin": "http://example.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ):
        assert client.send("GET", "/", **headers)[0] == 403, headers
        assert client.send("POST", "/api/move", move, **headers)[0] == 403, headers
    for path in ("/../README.md", "/%2e%2e/site.cc", "//main.js", __file__, "/api/restart"):
        assert client.send("GET", path) == (404, "there is no such page")

    for size in (20_000, 5_000_000):
        assert client.send("POST", "/api/move", move + " " * size)[0] == 413
    assert client.send("POST", "/api/move", iter([move.encode(), b" " * 20_000]))[0] == 413
    assert client.send("GET", "/", Cookie="x" * 40_000)[0] == 431
    for body in ("", "[" * 16_000, "[]", '{"move": 4}', b"\xff"):
        assert client.send("POST", "/api/move", body)[0] == 400

    assert client.refusal("move", move="8", step=0) == "'8' is no legal column here"
    assert client.refusal("move", move="4", step=2) == "it is not your turn"
    assert client.refusal("undo") == "you have made no move"
    assert "must be from 0 to 0" in client.refusal("film", step=1)
    assert "must be from -1 to 1" in client.refusal("film", viewer=2)
    assert "0.5 is not a whole number" in client.refusal("move", move="4", step=0.5)
    assert "no call 'quit'" in client.refusal("quit")

    assert moves(client.settled()) == []
    own = {"Host": f"LocalHost:{port}", "Origin": f"http://localhost:{port}"}
    assert client.send("POST", "/api/move", move, **own)[0] == 200
    assert moves(client.settled())[0] == "4"


def test_a_scripts_own_command_is_no_move_of_a_person(start):
    client = start("play", "minirts:opponent_frame_skip=20", "simple", "--seat", 2)
    assert "no legal strategy" in client.refusal("move", move="-5", step=0)
    assert moves(client.move("Hit and Run")) == ["hit and run"]
    assert moves(client.move("wait")) == ["hit and run", "wait", "script"]
    assert moves(client.call("undo")) == ["hit and run"]


def test_a_film_has_every_tick_and_ends_on_the_still(start):
    client = start("play", "capture_the_flag", "simple", "--watch")
    client.settled()
    film = client.call("film", step=0, count=1)
    assert [frame["whole"] for frame in film] == [False] * 49 + [True]
    assert len({json.dumps(frame["picture"]) for frame in film}) == 50
    assert film[-1]["picture"] == client.call("film", step=1)[0]["picture"]
    quicker = client.call("film", count=13, every=4)
    assert [frame["moments"] for frame in quicker] == [4] * 12 + [2]


def test_an_endless_game_is_played_only_a_little_ahead(start):
    client = start("play", "echo:length=1000000", "random")
    assert len(client.settled()["steps"]) == 64
    assert len(client.settled(step=60)["steps"]) == 124


class Counter(torch.nn.Module):
    """Its value is the number of decisions that it has seen."""

    def forward(self, hands, state):
        return hands.float().sum(1), state[:, 0] + 1, state + 1


def test_a_recurrent_model_remembers_only_what_is_not_undone(start, tmp_path):
    example = torch.zeros(2, 2, 3, dtype=torch.uint8), torch.zeros(2, 1)
    elf.compile(Counter().eval(), example).save(path := tmp_path / "counter.safetensors")
    client = start("play", "roshambo", path)
    for move in ("rock", "paper", "paper"):
        client.move(move)
    client.call("undo")
    assert [step["thoughts"][0]["value"] for step in client.move("rock")["steps"]] == [1, 2, 3]
    (hint,) = client.settled(hints=True)["play"]["thoughts"]
    assert (hint["player"], hint["value"]) == (0, 4)
    assert sum(option["policy"] for option in hint["options"]) == pytest.approx(1, abs=1e-3)


def test_an_outside_engine_follows_undo_and_its_fault_is_shown(start):
    client = start("play", "go:size=7", f"gtp:{' '.join(GNU_GO)} --level 0")
    reply = moves(client.move("D4"))[1]
    client.call("undo")
    state = client.move(reply)  # The engine would refuse it if its own stone were still there.
    assert (len(state["steps"]), state["notice"]) == (2, "")
    broken = start("play", "go:size=7", "gtp:true")
    assert "ended before it answered" in broken.move("D4")["notice"]
    assert broken.call("undo")["play"]["offer"]


def test_an_outside_engine_does_not_hold_the_port(start, tmp_path):
    start("play", "go", f"gtp:ls /proc/self/fd >{tmp_path}/open").move("D4")
    assert (tmp_path / "open").read_text().split() == ["0", "1", "2", "3"]  # The last is ls's own.


def test_a_runs_folder_gets_games_by_its_model(start, model_path, tmp_path):
    shutil.copy(model_path, tmp_path)
    client = start("view", tmp_path, "--games", 3)
    assert client.games()["size"] == 3
    state = client.call("state", game=2)
    assert (state["game"], state["notice"]) == ("connect4", "")
    (thought,) = state["steps"][-1]["thoughts"]
    assert thought["options"][0]["label"] == moves(state)[-1]
    assert [path.name for path in tmp_path.iterdir()] == ["model.safetensors"]


def test_in_a_game_without_turns_a_runs_model_meets_the_first_script(start, tmp_path):
    example = torch.zeros(2, 2, 3, dtype=torch.uint8), torch.zeros(2, 1)
    model = tmp_path / "model.safetensors"
    elf.compile(Counter().eval(), example, game="roshambo").save(model)
    players = [str(model), elf.Game("roshambo").scripts[0]]
    games = start("view", tmp_path, "--games", 2).games()["games"]
    assert [game["players"] for game in games] == [players, players[::-1]]


RECORD = {"version": 1, "game": "connect4", "number": 0, "seed": 0, "returns": [1, -1]}
WIN = json.dumps(RECORD | {"moves": list("1212121")})


def test_any_of_100_000_games_opens(start, tmp_path):
    last = json.dumps(RECORD | {"moves": list("765")})
    (tmp_path / "a.jsonl").write_text(f"{WIN}\n" * 99_999 + last)
    (tmp_path / "b.sgf").write_text("(;SZ[9]C[(;\\]];B[aa](;W[bb])(;W[cc]))" * 99_999 + "(;B[dp])")
    client = start("view", tmp_path)
    assert moves(client.call("state", game=99_999)) == list("765")
    assert client.call("state", game=99_999)["result"] == "Yellow resigns"
    assert moves(client.call("state", game=199_999)) == ["D4"]
    assert client.games()["size"] == 200_000


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_damaged_record_costs_only_itself(start, tmp_path, end):
    illegal = json.dumps(RECORD | {"moves": list("1111111")})
    false = WIN.replace("[1, -1]", "[0, 0]")
    path = tmp_path / "games.txt"
    path.write_text(end.join(["\ufeff", WIN, " ", illegal, false, WIN, WIN[:50]]), newline="")
    client = start("view", path)
    assert ["fault" in game for game in client.games()["games"]] == [False] * 4 + [True]
    states = [client.call("state", game=game) for game in range(5)]
    assert [state.get("result") for state in states[::3]] == ["Red wins"] * 2
    assert (len(states[1]["steps"]), "move 7, '1'" in states[1]["notice"]) == (6, True)
    assert "not as the recorded 0, 0" in states[2]["notice"]
    assert "games.txt:7: this is no game record" in states[4]["notice"]


def test_an_sgf_game_keeps_its_set_up_names_and_comments(start, tmp_path):
    text = "(;CA[ISO-8859-1]SZ[9]HA[2]PB[Zoë]C[a]AB[cg][gc];W[];B[];C[b];W[ee]C[c];AE[ee];C[d])"
    (path := tmp_path / "game.SGF").write_bytes(text.encode("latin-1") + b"(;SZ[9];B[aa];W[aa])")
    client = start("view", path)
    state = client.call("state")
    assert (state["players"][0]["name"], state["comment"]) == ("Zoë", "a")
    assert moves(state) == ["pass", "pass", "E5", "set-up"]
    assert [step["comment"] for step in state["steps"]] == ["", "b", "c", "d"]
    figures = [client.call("film", step=step)[0]["picture"]["figures"] for step in (0, 3, 4)]
    assert figures[0] == figures[2] != figures[1]
    assert "is on a stone" in client.call("state", game=1)["notice"]


def test_what_cannot_be_served_gets_one_line(program, start, tmp_path):
    assert "holds no games" in program.error("view", tmp_path)
    assert "does not exist" in program.error("view", tmp_path / "absent")
    assert "py:1: this is no game record" in program.error("view", __file__)
    (tmp_path / "long.jsonl").write_bytes(b"x" * (17 << 20))
    assert "longer than 16 MiB" in program.error("view", tmp_path)
    assert "no model file" in program.error("play", "go", "nobody")
    assert "--seat must be from 0 to 2" in program.error("play", "go", "random", "--seat", 3)
    port = start("play", "go", "random").host.split(":")[1]
    assert "choose another --port" in program.error("play", "go", "random", "--port", port)


def test_play_in_the_terminal(program):
    lines = "\ufeffrock\r\n\nlizard\nUNDO\npaper\nscissors\nrock\nquit\nnew\n"
    text = program.output("play", "roshambo:rounds=2", "repeat:0", "--text", stdin=lines)
    assert "hand: rock, paper, scissors" in text
    assert "'lizard' is no legal hand here" in text
    assert text.count("(You)") == 3
    assert text.endswith("Draw. Now undo, new or quit.\n> the game is over\n> ")

    watched = program.output("play", "connect4", "rollout", "--against", "random", "--text")
    assert watched.endswith("Yellow wins.\n")
    assert watched.count("Red (random)") == watched.count("Yellow (rollout)") >= 4
