// What the other files share. Text enters the page only as text nodes, never as markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const cssColor = (rgba) => `#${rgba.toString(16).padStart(8, "0")}`;

// Replacing a button between a press and its release would lose the click, so a container is
// filled again only when `key` differs from the last one.
export function fill(container, key, makeChildren) {
  const text = JSON.stringify(key);
  if (container.filledWith === text) return;
  container.filledWith = text;
  container.replaceChildren(...makeChildren());
}

// Marks the child's button, and scrolls the list to it without moving the page.
export function markCurrent(list, index) {
  const item = list.children[index];
  const marked = list.querySelector("[aria-current]");
  if (marked === item?.firstChild) return;
  marked?.removeAttribute("aria-current");
  if (!item) return;
  item.firstChild.setAttribute("aria-current", "true");
  const lowest = item.offsetTop + item.offsetHeight - list.clientHeight;
  list.scrollTop = Math.max(lowest, Math.min(list.scrollTop, item.offsetTop));
}

// A model goes by the last two parts of its path, without those that all have.
export const shortName = (name) =>
  name.endsWith(".safetensors")
    ? name.replace(/(\/model)?\.safetensors$/, "").split("/").slice(-2).join("/")
    : name;

export function showNotice(text) {
  $("notice").textContent = text;
  $("notice").hidden = !text;
}

export class Refusal extends Error {}

export async function api(name, query) {
  const request = { method: "POST", body: JSON.stringify(query) };
  const response = await fetch(`api/${name}`, request).catch(() => {
    throw new Refusal("elf has stopped. Start it again, and reload this page.");
  });
  if (!response.ok) throw new Refusal(await response.text());
  return response.json();
}

addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Refusal)) return;
  event.preventDefault();
  showNotice(event.reason.message);
});
