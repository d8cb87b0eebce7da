// A search box for other sites: <script src="https://SHOAL/widget.js" async></script>
// Optional attributes: data-site (search only there), data-placeholder, data-key (the read key).

(() => {
  const script = document.currentScript;
  const home = new URL(".", script.src);
  const { site, placeholder, key } = script.dataset;
  const words = document.documentElement.lang.startsWith("zh")
    ? { search: "搜索", none: "没有结果", all: "全部结果", failed: "暂时无法在此搜索", partial: "结果可能不全" }
    : {
        search: "Search",
        none: "No results",
        all: "All results",
        failed: "Search is unavailable here",
        partial: "Some results may be missing",
      };

  const STYLE = `
    :host { display: block; position: relative; max-width: 32em; }
    * { box-sizing: border-box; }
    input { width: 100%; padding: .5em 1em; border: 1px solid #8886; border-radius: 2em;
      background: Canvas; color: CanvasText; font: inherit; }
    .panel { position: absolute; z-index: 1000; width: max(100%, min(24em, 90vw)); max-height: 70vh;
      margin-top: .4em; padding: .4em; overflow: auto; border: 1px solid #8884; border-radius: .7em;
      background: Canvas; color: CanvasText; box-shadow: 0 6px 24px #0003; text-align: start; }
    .panel:empty, form:not(:focus-within) .panel { display: none; }
    .panel > * { display: block; margin: 0; padding: .5em .7em; border-radius: .4em; color: inherit;
      text-decoration: none; overflow-wrap: anywhere; }
    a:hover, a:focus { outline: 0; background: #8882; }
    b, .all { color: LinkText; font-weight: 600; }
    small { display: -webkit-box; overflow: hidden; opacity: .8; -webkit-box-orient: vertical;
      -webkit-line-clamp: 2; }
    mark { background: none; color: inherit; font-weight: 700; }`;

  function make(name, properties, ...children) {
    const element = Object.assign(document.createElement(name), properties);
    element.append(...children);
    return element;
  }

  function marked({ snippet, marks }) {
    const letters = [...snippet]; // Marks count code points, and JavaScript's indexes do not.
    let done = 0;
    const upTo = (end) => letters.slice(done, (done = end)).join("");
    const pieces = marks.flatMap(([start, end]) => [upTo(start), make("mark", {}, upTo(end))]);
    return make("small", {}, ...pieces, upTo(letters.length));
  }

  function link(hit) {
    const href = hit.stored_copy ?? hit.section?.url ?? hit.url;
    return make("a", { href }, make("b", {}, hit.title), marked(hit));
  }

  const input = make("input", { type: "search", maxLength: 800, autocomplete: "off" });
  input.placeholder = input.ariaLabel = placeholder ?? words.search;
  const panel = make("div", { className: "panel" });
  const form = make("form", { role: "search" }, input, panel);
  const query = () => (site ? `site:${site} ${input.value}` : input.value);
  const fullPage = () => new URL("?" + new URLSearchParams({ q: query() }), home);
  let timer, composing;
  let pending = new AbortController();

  async function search(signal) {
    const parameters = new URLSearchParams({ q: query(), limit: 6, typing: 1 });
    const headers = key ? { Authorization: `Bearer ${key}` } : {};
    try {
      const response = await fetch(new URL("api/search?" + parameters, home), { headers, signal });
      const { hits, partial } = await response.json();
      panel.replaceChildren(
        ...hits.map(link),
        ...(partial ? [make("p", {}, words.partial)] : []),
        hits.length ? make("a", { href: fullPage(), className: "all" }, words.all) : make("p", {}, words.none),
      );
    } catch {
      if (!signal.aborted) panel.replaceChildren(make("p", {}, words.failed));
    }
  }

  function onTyping() {
    clearTimeout(timer);
    pending.abort();
    pending = new AbortController();
    if (composing) return;
    if (input.value.trim()) timer = setTimeout(search, 100, pending.signal);
    else panel.replaceChildren();
  }

  input.addEventListener("input", onTyping);
  input.addEventListener("compositionstart", () => (composing = true));
  input.addEventListener("compositionend", () => {
    composing = false;
    onTyping();
  });
  // Safari does not focus a link that is clicked, so the panel would close under the click.
  panel.addEventListener("mousedown", (event) => event.preventDefault());
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!composing && input.value.trim()) location.assign(fullPage());
  });
  form.addEventListener("keydown", (event) => {
    event.stopPropagation(); // The host page's shortcuts cannot see that this is a text box.
    if (event.isComposing || event.keyCode === 229) return;
    const stops = [input, ...panel.querySelectorAll("a")];
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (by) {
      event.preventDefault();
      stops[stops.indexOf(event.target) + by]?.focus();
    } else if (event.key === "Escape") {
      input.focus();
      panel.replaceChildren();
    }
  });

  const host = make("div", { className: "shoal-search" });
  const root = host.attachShadow({ mode: "open" });
  const sheet = new CSSStyleSheet(); // Unlike <style>, this passes a strict host page's policy.
  sheet.replaceSync(STYLE);
  root.adoptedStyleSheets = [sheet];
  root.append(form);
  script.after(host);
})();
