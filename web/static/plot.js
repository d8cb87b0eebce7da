// The crawl's progress over the last minutes. A web node keeps no history, so this tab does.

const KEY = `shoal-plot ${location.pathname}`;
const KEPT_MS = 5 * 60 * 1000;
const LEFT = 48, TOP = 8, BOTTOM = 20;

let samples = JSON.parse(sessionStorage.getItem(KEY)) ?? [];

function shape(name, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return element;
}

function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * [1, 2, 4, 6, 8, 10].find((steps) => steps * unit >= value);
}

export function plot(pages, queued) {
  const now = Date.now();
  samples = [...samples.filter(({ at }) => at > now - KEPT_MS), { at: now, pages, queued }];
  sessionStorage.setItem(KEY, JSON.stringify(samples));

  const recent = samples.find(({ at }) => at > now - 3500);
  const speed = Math.max(0, (1000 * (pages - recent.pages)) / (now - recent.at || 1));
  document.getElementById("speed").textContent = speed.toFixed(speed && speed < 10 ? 1 : 0);

  const svg = document.getElementById("plot");
  const width = svg.parentElement.querySelector("dl").clientWidth;
  const floor = 150 - BOTTOM;
  const start = samples[0].at;
  const span = Math.max(20000, now - start);
  const most = roundUp(Math.max(10, ...samples.flatMap((sample) => [sample.pages, sample.queued])));
  const x = (at) => LEFT + ((width - LEFT) * (at - start)) / span;
  const y = (value) => floor - ((floor - TOP) * value) / most;
  const points = (name) => samples.map((sample) => `${x(sample.at)},${y(sample[name])}`).join(" ");
  const clock = (at) => new Date(at).toLocaleTimeString(document.documentElement.lang);
  const count = new Intl.NumberFormat("en", { notation: "compact" }).format;

  svg.replaceChildren(
    ...[0, most / 2, most].flatMap((value) => [
      shape("line", { x1: LEFT, x2: width, y1: y(value), y2: y(value) }),
      shape("text", { x: LEFT - 8, y: y(value) + 4, "text-anchor": "end" }, count(value)),
    ]),
    shape("text", { x: LEFT, y: floor + 16 }, clock(start)),
    shape("text", { x: width, y: floor + 16, "text-anchor": "end" }, clock(start + span)),
    shape("polygon", { class: "pages", points: `${LEFT},${floor} ${points("pages")} ${x(now)},${floor}` }),
    shape("polyline", { class: "queued", points: points("queued") }),
    shape("polyline", { class: "pages", points: points("pages") }),
  );
}
