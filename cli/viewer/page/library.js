// The list of recorded games, a page at a time.

import { $, api, element, fill, markCurrent, shortName } from "./tools.js";

const GAMES_A_PAGE = 25;

function gameRow({ title, players = [], length, returns, result, fault }, number, onclick) {
  const names = players.filter(Boolean).map(shortName).join(" – ");
  const outcome = result ?? returns?.map((value) => +value.toFixed(2)).join(" : ");
  const facts = fault ? "damaged" : [`${length} moves`, outcome].filter(Boolean).join(" · ");
  const button = element(
    "button",
    { onclick, title: fault ?? `${title}\n${names}` },
    element("span", { className: "muted" }, number),
    element("span", { className: "clipped" }, names || title),
    element("small", { className: "muted clipped" }, facts),
  );
  return element("li", {}, button);
}

export class Library {
  current = 0;
  #first = 0;
  #size = 1;
  #timer = 0;

  constructor(onChoice) {
    this.onChoice = onChoice;
    $("library").hidden = false;
    $("earlier").onclick = () => this.#list(this.#first - GAMES_A_PAGE);
    $("later").onclick = () => this.#list(this.#first + GAMES_A_PAGE);
    $("game-number").onchange = ({ target }) => this.choose(Math.floor(target.value) - 1);
    this.#mark();
    this.#list(0);
  }

  choose(game) {
    this.current = Math.max(0, Math.min(game, this.#size - 1));
    this.onChoice();
    this.#mark();
    const first = this.current - (this.current % GAMES_A_PAGE);
    if (first !== this.#first) this.#list(first);
  }

  #mark() {
    $("game-number").value = this.current + 1;
    markCurrent($("games"), this.current - this.#first);
  }

  // Asks again until the program has found all the games. A full page is not read twice.
  async #list(first, count = GAMES_A_PAGE) {
    clearTimeout(this.#timer);
    this.#first = first;
    const { title, size, complete, games } = await api("games", { first, count });
    if (first !== this.#first) return;
    this.#size = size;
    $("library-title").textContent = title;
    $("game-count").textContent = `of ${size.toLocaleString("en")}${complete ? "" : "…"}`;
    $("earlier").disabled = first === 0;
    $("later").disabled = first + GAMES_A_PAGE >= size;
    if (count > 0) {
      const row = (game, index) =>
        gameRow(game, first + index + 1, () => this.choose(first + index));
      fill($("games"), [first, games.length], () => games.map(row));
      markCurrent($("games"), this.current - first);
    }
    const rest = games.length < count ? count : 0;
    if (!complete) this.#timer = setTimeout(() => this.#list(first, rest), 10);
  }
}
