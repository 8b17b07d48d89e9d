// What the person can click to move: the picture's spots, a button for each other move, or a form
// where an action has several parts.

import { $, cssColor, element, fill } from "./tools.js";

function spotButton([x, y, width, height], frame, label, onclick) {
  const button = element("button", { ariaLabel: label, onclick });
  const percent = (length, axis) => `${(100 * length) / frame[2 + axis]}%`;
  Object.assign(button.style, {
    left: percent(x - frame[0], 0),
    top: percent(y - frame[1], 1),
    width: percent(width, 0),
    height: percent(height, 1),
  });
  return button;
}

function field({ name, moves, low, high }) {
  const input = moves
    ? element("select", {}, ...moves.map(([, label]) => new Option(label)))
    : element("input", { type: "number", step: "any", required: true, min: low, max: high });
  if (!moves) input.value = Math.min(Math.max(0, low ?? 0), high ?? Infinity);
  return element("label", {}, name, input);
}

function showForm(offer, move) {
  const submit = () => element("button", { className: "primary" }, "Move");
  fill($("actions"), offer, () => [...offer.map(field), submit()]);
  $("actions").onsubmit = (event) => {
    event.preventDefault();
    move([...$("actions").querySelectorAll("select, input")].map(({ value }) => value).join());
  };
}

// The legal moves, if an action is one of them and no more.
export const singleChoice = (offer) => (offer?.length === 1 ? offer[0].moves : undefined);

// `offer` has the parts of an action, each with its legal moves or its bounds, or is null. `frame`
// is the last one that was taken between two steps.
export function showActions(offer, frame, seat, chosen, move) {
  const single = singleChoice(offer);
  const spots = new Map(frame.picture?.spots);
  const onBoard = single ? single.filter(([choice]) => spots.has(choice)) : [];
  const others = single ? single.filter(([choice]) => !spots.has(choice)) : [];
  $("spots").style.setProperty("--own", cssColor(frame.sides[seat].color));
  fill($("spots"), onBoard.map(([choice]) => [choice, spots.get(choice)]), () =>
    onBoard.map(([choice, label]) =>
      spotButton(spots.get(choice), frame.picture.frame, label, () => move(label)),
    ),
  );
  // Once there has been a button, its room is kept, so that nothing jumps between turns.
  if (others.length > 0) $("actions").classList.add("roomy");
  if (offer && !single) return showForm(offer, move);
  fill($("actions"), others, () =>
    others.map(([, label]) =>
      element("button", { type: "button", onclick: () => move(label) }, label),
    ),
  );
  for (const button of $("actions").children) {
    button.classList.toggle("chosen", button.textContent === chosen);
  }
}
