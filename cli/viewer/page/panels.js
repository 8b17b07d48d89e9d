// The cards beside the board: the players, the value over the game, the thoughts and the moves.

import { $, cssColor, element, fill, markCurrent, shortName } from "./tools.js";

const ROWS_OF_THOUGHT = 6;
const MOVES_A_PAGE = 200;

const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;
const percent = (share) => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;

// A thought's options, each with its share of the visits or else of the policy.
export function candidatesOf({ options }) {
  const visits = options.reduce((sum, option) => sum + option.visits, 0);
  return options.map((option) => ({
    ...option,
    share: visits > 0 ? option.visits / visits : (option.policy ?? 1 / options.length),
  }));
}

export function showPlayers(state, frame) {
  const acting = state.turns ? frame.acting : 0;
  fill($("players"), [state.players, frame.sides, acting], () =>
    state.players.map(({ side, name }, player) => {
      const { color, note } = frame.sides[player];
      const swatch = element("span", { className: "swatch" });
      swatch.style.background = cssColor(color);
      return element(
        "li",
        { className: (acting >> player) & 1 ? "acting" : "" },
        swatch,
        element("b", {}, side),
        element("span", { className: "name grow clipped", title: name }, shortName(name)),
        element("span", { className: "note muted" }, note),
      );
    }),
  );
}

function thoughtTable(thought, made) {
  const candidates = candidatesOf(thought).slice(0, ROWS_OF_THOUGHT);
  const columns = [
    ["Move", (option) => option.label],
    ["Policy", (option) => option.policy !== null && percent(option.policy)],
    ["Visits", (option) => option.visits > 0 && option.visits.toLocaleString("en")],
    ["Value", (option) => option.value !== null && signed(option.value)],
  ].filter(([, cell]) => candidates.some(cell));
  const rows = candidates.map((option) => {
    const cells = columns.map(([, cell]) => element("td", {}, cell(option) || ""));
    const row = element("tr", { className: option.label === made ? "made" : "" }, ...cells);
    row.style.setProperty("--share", `${100 * option.share}%`);
    return row;
  });
  const head = element("tr", {}, ...columns.map(([name]) => element("th", {}, name)));
  return element("table", {}, head, ...rows);
}

// `thoughts` are on the position before step `index`.
export function showThoughts(state, thoughts, index) {
  $("thoughts").hidden = thoughts.length === 0;
  fill($("thoughts"), [thoughts, index, state.steps[index]?.labels], () =>
    thoughts.flatMap((thought) => {
      const { side } = state.players[thought.player];
      const heading = `${side}, move ${index + 1}: value ${signed(thought.value)}`;
      const made = state.steps[index]?.labels[thought.player];
      return [element("h2", {}, heading), thoughtTable(thought, made)];
    }),
  );
}

// With two players, up is good for the first. Two agents get a line each.
export function showValues(state) {
  const { players, steps } = state;
  const duel = players.length === 2;
  const alike = players[0].name === players.at(-1).name;
  const oneMind = state.turns && (alike || state.play?.watching === false);
  const lines = [[], []];
  let [low, high] = duel ? [-1, 1] : [0, 0.1];
  steps.forEach(({ thoughts }, index) => {
    for (const { player, value } of thoughts) {
      const height = duel && player === 1 ? -value : value;
      lines[oneMind ? 0 : player]?.push([index, height]);
      [low, high] = [Math.min(low, height), Math.max(high, height)];
    }
  });
  if (lines[0].length === 0) lines.reverse();
  const y = (value) => (100 * (high - value)) / (high - low);
  const point = ([index, value]) => `${(100 * index) / steps.length},${y(value)}`;
  ["chart-first", "chart-second"].forEach((id, line) => {
    const points = lines[line].map(point).join(" ");
    $(id).setAttribute("d", points && `M${points}h0`);
  });
  for (const end of ["y1", "y2"]) $("chart-zero").setAttribute(end, y(0));
  $("values").hidden = lines.flat().length === 0;
  const key = (player, className) => element("span", { className }, ` ● ${players[player].side}`);
  const keys = lines.every((line) => line.length > 0) ? [key(0, "first"), key(1, "second")] : [];
  $("chart-title").replaceChildren(duel ? `Value for ${players[0].side}` : "Value", ...keys);
}

// `version` changes whenever the steps do.
export function showMoves(state, version, step, seek) {
  const { steps } = state;
  const first = MOVES_A_PAGE * Math.floor(Math.max(step - 1, 0) / MOVES_A_PAGE);
  const page = steps.slice(first, first + MOVES_A_PAGE);
  $("history").hidden = steps.length === 0;
  fill($("moves"), [version, first, page.length], () =>
    page.map(({ labels }, index) => {
      const number = first + index + 1;
      const button = element(
        "button",
        { onclick: () => seek(number) },
        element("small", { className: "muted" }, number),
        labels.filter(Boolean).join(" / "),
      );
      return element("li", {}, button);
    }),
  );
  markCurrent($("moves"), step - 1 - first);
  const x = (100 * step) / Math.max(steps.length, 1);
  for (const end of ["x1", "x2"]) $("chart-cursor").setAttribute(end, x);
}
