// Results as you type, completions and keys. The server renders every result; this swaps them in.

const form = document.querySelector(".box");
const input = form.elements.q;
const results = document.getElementById("results");
const completions = document.getElementById("completions");
const home = new URL(form.action);
const PAUSE_MS = 70;

let timer;
let pending = new AbortController();
let composing = false;
let typed = input.value; // What was in the box before the arrow keys went through completions.
let drafting = false; // One bout of typing makes one entry in the history.
let uncounted = ""; // Typed in full, but never entered, so the query log has not seen it.

input.setAttribute("role", "combobox");
input.setAttribute("aria-controls", completions.id);
input.setAttribute("aria-autocomplete", "list");
offer([]);

function cancel() {
  clearTimeout(timer);
  pending.abort();
  pending = new AbortController();
}

function addressOf(query, typing) {
  const url = new URL(home);
  if (query.trim()) url.search = new URLSearchParams(typing ? { q: query, typing: 1 } : { q: query });
  return url;
}

async function show(url) {
  const { signal } = pending;
  const query = url.searchParams.get("q") ?? "";
  try {
    const response = await fetch(new URL("results" + url.search, home), { signal });
    const part = await response.text();
    if (response.redirected || !(response.ok || response.status === 503)) throw new Error();
    results.innerHTML = part;
  } catch {
    // The whole page explains a lost session or server, but must not interrupt typing.
    if (!signal.aborted && !drafting) location.replace(url);
    return;
  }
  document.title = query ? `${query} – Shoal` : "Shoal";
  // The box stays put while its text is being deleted.
  if (query || !drafting) document.body.classList.toggle("home", !query);
  document.getElementById("announcement").textContent =
    results.querySelector(".count span, h1")?.textContent ?? "";
}

function go(url, draft) {
  cancel();
  if (url.href !== location.href) history[drafting ? "replaceState" : "pushState"](null, "", url);
  drafting = draft;
  for (const link of document.querySelectorAll(".preferences a")) {
    const target = new URL(link);
    target.searchParams.set("next", "/" + url.search);
    link.href = target;
  }
  show(url);
}

function search(query) {
  input.value = typed = query;
  uncounted = "";
  offer([]);
  if (matchMedia("(pointer: coarse)").matches) input.blur(); // Puts the keyboard away.
  go(addressOf(query, false), false);
}

async function complete(query) {
  const url = new URL("api/suggest?" + new URLSearchParams({ q: query }), home);
  try {
    const response = await fetch(url, { signal: pending.signal });
    const { suggestions = [] } = await response.json();
    // An input method commits whole words.
    const finished = suggestions.includes(query.toLowerCase()) || /\p{Script=Han}$/u.test(query);
    if (finished || !suggestions.length) uncounted = query;
    if (document.activeElement === input) offer(suggestions.filter((text) => text !== query.trim()));
  } catch {
    // Searching goes on without completions.
  }
}

function offer(suggestions) {
  completions.replaceChildren(
    ...suggestions.slice(0, 6).map((text, index) => {
      const option = document.createElement("li");
      const known = text.toLowerCase().startsWith(typed.toLowerCase()) ? typed.length : 0;
      const rest = document.createElement("b");
      rest.textContent = text.slice(known);
      option.append(text.slice(0, known).replace(/^.*\s/, "… "), rest);
      option.ariaLabel = text;
      option.id = `completion-${index}`;
      option.setAttribute("role", "option");
      return option;
    }),
  );
  completions.hidden = !suggestions.length;
  input.setAttribute("aria-expanded", suggestions.length > 0);
  input.removeAttribute("aria-activedescendant");
}

// Down goes through the completions, and then on to the first result.
function step(by) {
  const options = [...completions.children];
  const now = options.findIndex((option) => option.ariaSelected === "true");
  const next = options[now + by];
  if (!next && by > 0) return results.querySelector(".hit h2 a")?.focus();
  if (!next && now < 0) return;
  for (const option of options) option.ariaSelected = String(option === next);
  input.setAttribute("aria-activedescendant", next?.id ?? "");
  next?.scrollIntoView({ block: "nearest", inline: "nearest" });
  input.value = next ? next.ariaLabel : typed;
  go(addressOf(input.value, true), true);
}

// Many people never press Enter. Their query counts when they leave the box.
function onLeaving() {
  offer([]);
  if (!uncounted) return;
  const url = new URL("api/search?" + new URLSearchParams({ q: uncounted, limit: 1, snippets: 0 }), home);
  fetch(url, { keepalive: true }).catch(() => {});
  uncounted = "";
}

function onTyping() {
  cancel();
  uncounted = "";
  if (composing) return; // The box holds pinyin, not yet a query.
  typed = input.value;
  timer = setTimeout(() => {
    go(addressOf(typed, true), true);
    if (typed.trim()) complete(typed);
    else offer([]);
  }, PAUSE_MS);
}

if (input.value !== input.defaultValue) onTyping(); // Typing began before this script arrived.
input.addEventListener("input", onTyping);
input.addEventListener("compositionstart", () => (composing = true));
input.addEventListener("compositionend", () => {
  composing = false;
  onTyping();
});
input.addEventListener("blur", onLeaving);
input.addEventListener("keydown", (event) => {
  // Safari ends the composition before its last keydown, and marks that only with code 229.
  if (event.isComposing || event.keyCode === 229) return;
  if (event.key === "ArrowDown") step(1);
  else if (event.key === "ArrowUp") step(-1);
  else if (event.key === "Escape" && !completions.hidden) offer([]);
  else return;
  event.preventDefault();
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (!composing) search(input.value);
});

// Not on click, which would come after the box had lost the focus and closed the list.
completions.addEventListener("mousedown", (event) => {
  event.preventDefault();
  const option = event.target.closest("li");
  if (option) search(option.ariaLabel);
});

addEventListener("popstate", () => {
  cancel();
  drafting = false;
  const url = new URL(location);
  input.value = typed = url.searchParams.get("q") ?? "";
  offer([]);
  show(url);
});

document.addEventListener("keydown", (event) => {
  if (event.target === input || event.ctrlKey || event.metaKey || event.altKey) return;
  const links = [...results.querySelectorAll(".hit h2 a")];
  const now = links.findIndex((link) => link.closest(".hit").contains(event.target));
  // Outside the results the arrows still scroll the page.
  const by = { j: 1, k: -1, ...(now >= 0 && { ArrowDown: 1, ArrowUp: -1 }) }[event.key];
  if (event.key === "/" || event.key === "Escape" || now + by < 0) input.focus();
  else if (by) (links[now + by] ?? results.querySelector("[rel=next]"))?.focus();
  else return;
  if (event.key === "/") input.select();
  event.preventDefault();
});
