"""The page of `elf play` and `elf view`, in headless Chromium."""

import base64
import contextlib
import io
import json
import re

import pytest
from PIL import Image
from playwright.sync_api import expect
from viewer import NOTE_DRAWINGS, chromium, served

expect.set_options(timeout=60_000)

MARKUP = "<img src=x onerror=alert(1)><b>Ann</b>"
RED, YELLOW, HOLE = [0xF0, 0x4F, 0x4A], [0xFF, 0xCF, 0x3F], [0x13, 0x2F, 0x70]


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens a command's page. It may log nothing, and load nothing from elsewhere."""
    complaints = []
    with contextlib.ExitStack() as stack:

        def open_page(*words, **settings):
            address = stack.enter_context(served(*words))
            page = stack.enter_context(browser.new_page(**settings))
            page.on("console", lambda message: complaints.append(message.text))
            page.on("pageerror", complaints.append)
            page.on("request", lambda sent: sent.url.startswith(address) or complaints.append(sent))
            page.add_init_script(NOTE_DRAWINGS)
            page.goto(address)
            expect(page.locator("#position")).to_contain_text("/")
            return page

        yield open_page
    assert complaints == []


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def expect_step(page, step, length=None):
    expect(page.locator("#position")).to_have_text(f"{step} / {step if length is None else length}")


def moves(page):
    return page.locator("#moves button").evaluate_all("all => all.map(b => b.lastChild.data)")


def board(page):
    return page.locator("canvas").evaluate("canvas => canvas.toDataURL()")


def color_at(page, x, y):
    """The place is in shares of the picture."""
    image = Image.open(io.BytesIO(base64.b64decode(board(page).split(",")[1])))
    return list(image.getpixel((x * image.width, y * image.height))[:3])


def test_connect_four_is_played_to_its_end(visit, program, model_path):
    page = visit("play", "connect4", model_path, "--simulations", 200, "--threads", 1)
    page.select_option("#speed", "16")
    foot = 0.7 / 7.4, 6.4 / 7.1
    assert color_at(page, *foot) == HOLE
    status = page.locator("#status")
    while status.inner_text() == "Your move":
        played = len(moves(page))
        page.locator("#spots button").first.click()
        expect(page.locator("#moves li").nth(played)).to_be_attached()
        expect(status).to_have_text(re.compile("Your move|wins|Draw"))

    expect(status).to_have_text("Yellow wins")
    end = program.output("analyze", "connect4", "--model", "uniform", stdin=" ".join(moves(page)))
    assert (json.loads(end)["legal"], json.loads(end)["value"]) == ([], -1)
    assert color_at(page, *foot) == RED
    expect(page.locator("#spots button")).to_have_count(0)
    assert page.get_attribute("#chart-first", "d").count(",") == len(moves(page)) // 2

    length = len(moves(page))
    click(page, "Undo")
    expect_step(page, length - 2)
    expect(status).to_have_text("Your move")
    click(page, "New game")
    expect_step(page, 0)
    click(page, "Swap sides")
    expect_step(page, 1)
    expect(page.locator("#players .name")).to_have_text(["/".join(model_path.parts[-3:-1]), "You"])
    expect(page.locator("#thoughts th")).to_have_text(["Move", "Policy", "Visits", "Value"])
    column = 2 if moves(page) == ["1"] else 1
    page.keyboard.press(str(column))
    expect_step(page, 3)
    assert color_at(page, (column - 0.3) / 7.4, foot[1]) == YELLOW


def test_go_takes_stones_and_passes_and_shows_hints_and_ownership(visit):
    page = visit("play", "go:size=5", "uniform", "--simulations", 30)
    page.select_option("#speed", "16")
    expect(page.locator("#spots button")).to_have_count(25)
    click(page, "C3")
    expect_step(page, 2)
    assert color_at(page, 3.15 / 6.05, 2.9 / 6.05) == [0x16, 0x18, 0x1D]
    expect(page.get_by_label("C3", exact=True)).to_have_count(0)

    plain = board(page)
    with page.expect_response(
        lambda got: "state" in got.url and got.json()["play"]["ownership"]["cells"]
    ):
        page.check("#ownership")
    page.check("#hints")
    expect(page.locator("#thoughts h2")).to_contain_text("Black, move 3")
    hinted = board(page)
    page.uncheck("#hints")
    expect(page.locator("#thoughts h2")).to_contain_text("White, move 2")
    assert len({plain, hinted, board(page)}) == 3

    click(page, "pass")
    expect(page.locator("#moves li").nth(2)).to_contain_text("pass")


def test_a_new_game_needs_no_javascript(visit, plugin):
    page = visit("play", "my_game", "rollout", "--plugin", plugin)
    empty = board(page)
    click(page, "1")
    expect_step(page, 2)
    assert moves(page) == ["1", "5"]  # Any other answer loses.
    assert board(page) != empty
    expect(page.locator("#spots button")).to_have_count(7)
    expect(page.locator("#players b")).to_have_text(["X", "O"])


def test_the_page_answers_while_the_agent_thinks(visit):
    page = visit("play", "go", "rollout", "--simulations", 1_000_000)
    click(page, "D4")
    expect(page.locator("#thoughts")).to_contain_text("Visits")
    page.keyboard.press("Home")
    expect_step(page, 0, 1)
    page.keyboard.press("End")
    expect(page.locator("#status")).to_have_text("Thinking…")
    click(page, "Undo")
    expect_step(page, 0)
    expect(page.locator("#status")).to_have_text("Your move")


def test_a_minirts_replay_is_scrubbed_played_and_fogged(visit, program, tmp_path):
    path = tmp_path / "games.jsonl"
    program.output("match", "minirts", "simple", "hit_and_run", "--games", 2, "--out", path)
    records = [json.loads(line) for line in path.read_text().splitlines()]
    length = len(records[0]["moves"])
    page = visit("view", path)
    expect(page.locator("#players .name")).to_have_text(["simple", "hit_and_run"])

    def scrub(step):
        page.locator("#scrub").fill(str(step))
        expect_step(page, step, length)
        return board(page)

    pictures = [scrub(step) for step in (20, 5, 21, 20)]
    assert len(set(pictures)) == 3
    assert pictures[3] == pictures[0]
    page.keyboard.press("ArrowRight")
    expect_step(page, 21, length)
    assert board(page) == pictures[2]

    for seen in ([True, False], [False, True], [True, True]):
        page.keyboard.press("f")
        notes = [re.compile("money") if known else "" for known in seen]
        expect(page.locator("#players .note")).to_have_text(notes)
        pictures.append(board(page))
    assert len(set(pictures[-3:])) == 3

    scrub(length - 3)
    page.evaluate("drawings.length = 0")
    page.keyboard.press(" ")
    winner = "Blue" if records[0]["returns"][0] > 0 else "Red"
    expect(page.locator("#status")).to_have_text(f"{winner} wins")
    assert page.evaluate("drawings.length") > 6  # Ticks, and not only the three steps.

    page.keyboard.press("ArrowDown")
    expect_step(page, 0, len(records[1]["moves"]))


def test_a_person_commands_in_real_time_and_hands_over(visit):
    page = visit("play", "minirts:max_ticks=1000", "simple")
    page.select_option("#speed", "16")
    for name in ("worker", "barracks", "worker"):
        click(page, name)
    expect_step(page, 3)
    assert moves(page) == ["worker / script", "barracks / script", "worker / script"]
    click(page, "Watch")
    expect(page.locator("#status")).to_have_text("Draw")
    page.keyboard.press("PageUp")
    expect_step(page, 9, 19)
    click(page, "Take over")
    expect_step(page, 9)
    page.check("#repeat")
    click(page, "wait")
    expect(page.locator("#status")).to_have_text("Draw")
    assert moves(page)[9:] == ["wait / script"] * 10


def test_a_game_with_no_picture_shows_text_and_a_form(visit):
    page = visit("play", "aim", "random", "--seat", 1)
    expect(page.locator("#text")).to_contain_text("doors")
    page.locator("#actions input").first.fill("0.25")
    doors = [menu.input_value() for menu in page.locator("#actions select").all()]
    click(page, "Move")
    expect_step(page, 1)
    assert moves(page) == [", ".join([*doors, "0.25", "0"])]


def test_names_and_comments_stay_text_and_fit_a_phone(visit, tmp_path):
    record = {"version": 1, "game": "connect4", "number": 0, "seed": 0, "returns": [1, -1]}
    record |= {"moves": ["4"], "players": [MARKUP, "x" * 300]}
    (tmp_path / "a.sgf").write_text(
        f"(;SZ[9]PB[{MARKUP}]RE[{MARKUP}]C[{MARKUP}];B[cc]C[</p>&amp;])"
    )
    (tmp_path / "b.jsonl").write_text(f"{json.dumps(record)}\n{MARKUP}")
    page = visit("view", tmp_path, viewport={"width": 360, "height": 700}, color_scheme="dark")

    def expect_text(selector, text):
        expect(page.locator(selector).first).to_contain_text(text)
        expect(page.locator("main img, #status *, #notice *")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") == 360

    for selector in ("#players .name", "#comment", "#games li"):
        expect_text(selector, MARKUP)
    page.keyboard.press("End")
    expect_text("#comment", "</p>&amp;")
    expect_text("#status", MARKUP)
    page.locator("#games button").nth(1).click()
    expect_text("#game", "connect4")
    expect_text("#players", f"Red{MARKUP}")
    page.locator("#games button").nth(2).click()
    expect_text("#notice", "b.jsonl:2: this is no game record")
