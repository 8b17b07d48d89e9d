// Keeps a copy of the program's state, and ties the controls to it. cli/viewer/site.cc is the other
// side. `state.play` is there in `elf play`, and `library` in `elf view`.

import { showActions, singleChoice } from "./actions.js";
import { drawBoard } from "./board.js";
import { Library } from "./library.js";
import { candidatesOf, showMoves, showPlayers, showThoughts, showValues } from "./panels.js";
import { Reel } from "./reel.js";
import { $, api, fill, showNotice } from "./tools.js";

let state = { steps: [] };
let library = null;
let wholeFrame = null; // The last one that was taken between two steps.
let lastOffer = null;
let recentMoves = []; // The person's, the newest first.
let queuedMoves = []; // Clicked in a game without turns before they were due.
let commands = 0; // On their way. No move is sent behind one, since it may change whose turn it is.

const fogOwner = () => Number($("fog").value || -1);
const isPlaying = () => state.play?.watching === false;
const reel = new Reel(
  (query) => api("film", { ...query, epoch: state.epoch, viewer: fogOwner() }),
  onFrame,
);

// Calls go one by one, since each answer adds to the steps that are known.
let calls = Promise.resolve();
let refreshDue = false;
let timer = 0;
let delay = 0;

function call(name, query = {}) {
  const result = calls.then(async () => {
    refreshDue &&= name !== "state";
    const known = { game: library?.current, epoch: state.epoch, known: state.steps.length };
    const wishes = { hints: $("hints").checked, ownership: $("ownership").checked };
    accept(await api(name, { ...known, ...wishes, step: reel.step, ...query }));
  });
  calls = result.catch(() => {});
  return result;
}

async function command(name, query) {
  commands += 1;
  delay = 0;
  await call(name, query).finally(() => (commands -= 1));
  render();
}

function refresh() {
  if (refreshDue) return;
  refreshDue = true;
  call("state");
}

function accept(news) {
  const old = state;
  const steps = news.first > 0 ? old.steps : [];
  for (const step of news.steps ?? []) steps.push(step);
  state = { ...news, steps };
  showNotice(state.notice);
  $("stage").hidden = $("panels").hidden = !state.game;
  $("game").textContent = state.game ?? "";
  document.title = state.game ? `${state.game} · elf` : "elf";
  reel.length = steps.length;
  clearTimeout(timer);
  if (state.play?.busy) timer = setTimeout(refresh, (delay = Math.min(2 * delay + 2, 100)));
  if (state.epoch !== old.epoch) begin(old);
  if (!state.game) return;
  if (state.epoch !== old.epoch || news.steps.length > 0) showValues(state);
  reel.proceed();
  render();
}

// Another game, or another line of this one.
function begin(old) {
  const { play, players = [] } = state;
  reel.frame = lastOffer = null;
  [recentMoves, queuedMoves] = [[], []];
  $("status").textContent = "";
  fill($("fog"), players.map(({ side }) => side), () => [
    new Option("None", -1),
    ...players.map(({ side }, player) => new Option(side, player)),
  ]);
  if (isPlaying()) $("fog").value = play.seat;
  reel.playing = !!play;
  reel.seek(play && (old.game || !play.watching) ? reel.length : 0);
}

function onFrame() {
  const stepped = reel.frame.step !== wholeFrame?.step;
  if (reel.frame.whole) wholeFrame = reel.frame;
  if (!state.play && reel.step === reel.length) reel.playing = false;
  if (stepped && reel.frame.whole && (state.play?.watching || $("ownership").checked)) refresh();
  render();
}

function statusText(atEnd) {
  const { play } = state;
  if (atEnd && state.result) return state.result;
  if (play?.offer && (atEnd || !state.turns)) return "Your move";
  return atEnd && play?.busy ? "Thinking…" : "";
}

function render() {
  const { frame } = reel;
  if (!frame) return;
  const { play, steps } = state;
  const atEnd = frame.step === steps.length;
  document.body.classList.toggle("playing", isPlaying());
  $("status").textContent = statusText(atEnd);

  const isHint = ({ player }) => atEnd && isPlaying() && player === play.seat;
  const thoughts = ((atEnd ? play?.thoughts : steps[frame.step].thoughts) ?? []).filter(
    (thought) => $("hints").checked || !isHint(thought),
  );
  const marked = $("hints").checked && thoughts.length > 0 && frame.picture;
  const owned = $("ownership").checked && play.ownership.step === frame.step;
  drawBoard(frame, marked ? candidatesOf(thoughts[0]) : [], owned ? play.ownership.cells : []);
  // Where nobody has thought about this position, the thoughts behind the last move stay.
  const index = thoughts.length > 0 ? frame.step : frame.step - 1;
  showThoughts(state, thoughts.length > 0 ? thoughts : (steps[index]?.thoughts ?? []), index);
  showPlayers(state, frame);
  showMoves(state, state.epoch, frame.step, seek);
  const comment = frame.step > 0 ? steps[frame.step - 1].comment : state.comment;
  $("comment").hidden = !comment;
  $("comment").textContent = comment;
  renderControls(frame);
  if (play) renderActions(atEnd);
}

function renderControls(frame) {
  const { play, steps } = state;
  Object.assign($("scrub"), { max: steps.length, value: reel.step });
  $("position").textContent = `${frame.step} / ${steps.length}`;
  $("run").classList.toggle("running", reel.playing);
  $("run").ariaLabel = reel.playing ? "Pause" : "Play";
  const offer = (id, wanted) => ($(id).parentElement.hidden = !wanted);
  offer("fog", frame.has_fog);
  offer("hints", play || (frame.picture && !$("values").hidden));
  offer("ownership", play?.has_ownership);
  offer("repeat", isPlaying() && !state.turns);
  $("commands").hidden = !play;
  if (!play) return;
  const moved = steps.some(({ labels }) => labels[play.seat]);
  $("undo").disabled = play.watching || !moved;
  $("swap").hidden = state.players.length === 1;
  $("watch").textContent = play.watching ? "Take over" : "Watch";
}

// In a game without turns the buttons stay while a step plays, and a click waits for its moment.
function renderActions(atEnd) {
  const { play, turns, result } = state;
  const live = !turns && isPlaying() && !result && (reel.playing || atEnd);
  lastOffer = play.offer ?? lastOffer;
  const offer = live ? lastOffer : atEnd ? play.offer : null;
  const held = $("repeat").checked ? recentMoves : [];
  const legal = (move) => singleChoice(lastOffer)?.some(([, label]) => label === move) ?? true;
  if (play.offer && commands === 0) queuedMoves = queuedMoves.filter(legal);
  const next = queuedMoves[0] ?? held.find(legal);
  showActions(offer, wholeFrame, play.seat, next, choose);
  if (next && play.offer && reel.playing && reel.secondsLeft() < 0.1) send(next);
}

function choose(move) {
  recentMoves = [move, ...recentMoves.filter((other) => other !== move)];
  reel.playing = true;
  if (state.turns) {
    reel.hurry();
    send(move);
  } else {
    if (!$("repeat").checked) queuedMoves.push(move);
    reel.proceed();
    render();
  }
}

function send(move) {
  if (commands > 0) return;
  queuedMoves.shift();
  command("move", { move, step: state.steps.length });
}

function seek(step) {
  reel.playing = isPlaying() && step >= reel.length;
  reel.seek(step);
}

function togglePlaying() {
  reel.playing = !reel.playing;
  if (reel.playing && !state.play && reel.step === reel.length) reel.seek(0);
  reel.proceed();
  render();
}

// Moves a menu on by `by`. `wrap` leads from its end to its start.
function turn(select, by, wrap = false) {
  const index = select.selectedIndex + by;
  if (wrap || select.options[index]) select.selectedIndex = index % select.length;
  select.onchange();
}

$("back").onclick = () => seek(reel.step - (reel.frame?.whole === false ? 0 : 1));
$("forward").onclick = () => seek(reel.step + 1);
$("run").onclick = togglePlaying;
$("scrub").oninput = () => seek($("scrub").valueAsNumber);
$("chart").onclick = ({ clientX }) => {
  const { left, width } = $("chart").getBoundingClientRect();
  seek(Math.round(((clientX - left) / width) * reel.length));
};
$("speed").onchange = () => (reel.speed = Number($("speed").value));
$("fog").onchange = () => reel.seek(reel.step);
$("hints").onchange = $("ownership").onchange = refresh;
$("repeat").onchange = render;
for (const name of ["undo", "swap", "restart"]) $(name).onclick = () => command(name);
$("watch").onclick = () =>
  command("watch", { watching: isPlaying(), step: isPlaying() ? reel.length : reel.step });

const KEYS = {
  ArrowLeft: () => $("back").click(),
  ArrowRight: () => $("forward").click(),
  PageUp: () => seek(reel.step - 10),
  PageDown: () => seek(reel.step + 10),
  Home: () => seek(0),
  End: () => seek(reel.length),
  ArrowUp: () => library?.choose(library.current - 1),
  ArrowDown: () => library?.choose(library.current + 1),
  " ": togglePlaying,
  "-": () => turn($("speed"), -1),
  "+": () => turn($("speed"), 1),
  "=": () => turn($("speed"), 1),
  f: () => turn($("fog"), 1, true),
  u: () => state.play && $("undo").click(),
};

// The move of that name or, in a game without turns, the button in that place.
function pressDigit(digit) {
  const buttons = [...document.querySelectorAll("#spots button, #actions [type=button]")];
  const named = buttons.find((button) => (button.ariaLabel ?? button.textContent) === digit);
  const placed = state.turns ? null : $("actions").querySelectorAll("[type=button]")[digit - 1];
  (named ?? placed)?.click();
}

addEventListener("keydown", (event) => {
  const { key, target } = event;
  const action = /^\d$/.test(key) ? () => pressDigit(key) : KEYS[key];
  const typing = target.matches(key === " " ? "select, [type=checkbox]" : "select, [type=number]");
  if (!action || typing || event.ctrlKey || event.altKey || event.metaKey) return;
  event.preventDefault();
  action();
});

await call("state");
if (!state.play) {
  library = new Library(refresh);
  $("hints").checked = true;
  $("hints").nextElementSibling.textContent = "Policy on the board";
  render();
}
