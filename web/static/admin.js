// Keeps the admin pages live: loads the page again each second, and changes only what differs.

import { plot } from "./plot.js";

const live = document.getElementById("live");
const REFRESH_MS = 1000;

// Nodes that stay keep their focus, their selection and a click that is half done.
function patch(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
  if (!(old instanceof Element)) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.hasAttribute("data-drawn")) return;
  // A form that now means something else must not stay under a half-made click.
  if (old.getAttribute("action") !== fresh.getAttribute("action")) return old.replaceWith(fresh);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
  freshes.forEach((child, index) => (olds[index] ? patch(olds[index], child) : old.append(child)));
  for (const extra of olds.slice(freshes.length)) extra.remove();
}

async function refresh() {
  let fresh = null;
  try {
    const response = await fetch(live.dataset.url, { signal: AbortSignal.timeout(15000) });
    if (response.redirected) return location.assign(response.url);
    fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("live");
  } catch {
    // The note below says so, and the next round tries again.
  }
  document.getElementById("stale").hidden = Boolean(fresh);
  if (fresh) patch(live, fresh);
}

while (live) {
  if (live.dataset.pages) plot(Number(live.dataset.pages), Number(live.dataset.queued));
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  if (!document.hidden) await refresh();
}
