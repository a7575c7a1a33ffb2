// Links Bokeh's plot to the controls, the list of rows and the reader. Users' text is only ever
// set as text.
"use strict";
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const everyRow = data.names.map((_, row) => row);
const PAGE_ROWS = 100, MOST_NAMES = 60, TAP_PIXELS = 20;
let plot, grouping, group = null, patterns = [], found = [], names = [], chosen = null, folded;

function add(parent, tag, text, className = "") {
  const element = Object.assign(document.createElement(tag), { textContent: text, className });
  return parent.appendChild(element);
}

function fill(layer, rows, columns = {}) {
  const own = Object.entries(columns).map(([name, cell]) => [name, rows.map(cell)]);
  const places = { x: rows.map((row) => data.x[row]), y: rows.map((row) => data.y[row]) };
  plot.document.get_model_by_name(layer).data = { ...places, ...Object.fromEntries(own) };
}

// Searching

// Without case and accents. It keeps every letter in its place, so a match can be marked.
function fold(text) {
  return text.replace(/[A-Z]+|[^\0-\x7f]/gu, (letters) => {
    const plain = letters.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
    return plain.length === letters.length ? plain : letters;
  });
}

// A word is found by its beginning, except in scripts that put no spaces between words.
function pattern(phrase) {
  const isSpaced = /^[\p{sc=Latin}\p{sc=Greek}\p{sc=Cyrillic}]/u.test(phrase);
  const words = phrase.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").trim().split(/\s+/);
  return new RegExp((isSpaced ? "(?<![\\p{L}\\p{N}])" : "") + words.join("\\s+"), "u");
}

const textOf = (row) => data.texts[row].normalize();
const colourOf = (row) => grouping?.colours[group ?? grouping.members[row][0]] ?? "#1f5fa8";

function search() {
  const query = fold($("search").value.normalize().trim());
  const parts = [...query.matchAll(/["“”]([^"“”]*)["“”]?|\S+/g)].map((part) => part[1] ?? part[0]);
  patterns = parts.filter((part) => part.trim()).map(pattern);
  if (!patterns.length) return everyRow;
  folded ??= everyRow.map((row) => fold(`${data.names[row]}\n${textOf(row)}`));
  const hits = everyRow.filter((row) => patterns.every((one) => one.test(folded[row])));
  const isNamed = (row) => folded[row].startsWith(`${query}\n`) && data.names[row].length === query.length;
  return [...hits.filter(isNamed), ...hits.filter((row) => !isNamed(row))];
}

function filter() {
  let rows = search();
  if ($("probability").value !== "") {
    const chances = data.probabilities, most = $("probability").valueAsNumber;
    rows = rows.filter((row) => chances[row] !== null && chances[row] <= most);
    rows.sort((a, b) => chances[a] - chances[b]);
  }
  const members = grouping?.names.map(() => []) ?? [];
  for (const row of grouping ? rows : []) grouping.members[row].forEach((at) => members[at].push(row));
  [...$("legend").children].forEach((button, at) => {
    button.lastChild.textContent = members[at].length;
    button.setAttribute("aria-pressed", group === at);
  });
  found = group === null ? rows : members[group];
  drawPoints();
  names = data.kind === "documents" ? groupNames(members) : found.map((row) => [row, data.names[row]]);
  drawNames();
  const counts = [found, everyRow].map((some) => some.length.toLocaleString("en"));
  $("found").textContent = `${counts[0]} of ${counts[1]} shown`;
  $("rows").replaceChildren();
  listMore();
  choose(found.includes(chosen) ? chosen : null);
}

// The list and the reader

function listMore() {
  const listed = $("rows").children.length;
  for (const row of found.slice(listed, listed + PAGE_ROWS)) {
    const button = Object.assign(add($("rows"), "button", ""), { row });
    add(button, "span", "●").style.color = colourOf(row);
    const line = Object.assign(add(button, "span", "", "name"), { dir: "auto" }), text = textOf(row);
    const start = Math.max(0, (patterns.length ? fold(text).search(patterns[0]) : 0) - 40);
    add(line, "b", `${data.names[row]} `);
    addMarked(line, (start ? "…" : "") + text.slice(start, start + 120));
    add(button, "span", data.probabilities?.[row]?.toFixed(2) ?? "", "number");
    button.onclick = () => choose(row);
  }
  $("more").hidden = listed + PAGE_ROWS >= found.length;
}

function addMarked(parent, text) {
  let end = 0;
  const any = new RegExp(patterns.map((one) => one.source).join("|"), "gu");
  for (const match of patterns.length ? fold(text).matchAll(any) : []) {
    parent.append(text.slice(end, match.index));
    end = match.index + match[0].length;
    add(parent, "mark", text.slice(match.index, end));
  }
  parent.append(text.slice(end));
}

function choose(row) {
  chosen = row;
  $("reader").hidden = row === null;
  fill("chosen", row === null ? [] : [row]);
  for (const button of $("rows").children) button.setAttribute("aria-pressed", button.row === row);
  if (row === null) return;
  const facts = data.groupings.map((own) => own.members[row].map((at) => own.names[at]).join(", "));
  const chance = data.probabilities?.[row] ?? null;
  $("name").textContent = data.names[row];
  $("facts").textContent = [...facts, ...(chance === null ? [] : [`probability ${chance}`])].join(" · ");
  $("text").replaceChildren();
  addMarked($("text"), textOf(row));
  $("text").scrollTop = ($("text").querySelector("mark")?.offsetTop ?? 0) - 40;
  if (!isInView(row)) look(data.x[row], data.y[row], unit());
}

function listGroups() {
  [grouping, group] = [data.groupings[$("grouping").selectedIndex], null];
  $("legend").replaceChildren();
  grouping?.names.forEach((name, at) => {
    const button = Object.assign(add($("legend"), "button", ""), { type: "button" });
    add(button, "span", "●").style.color = grouping.colours[at];
    add(button, "span", name, "name");
    add(button, "span", "", "number");
    button.onclick = () => {
      group = group === at ? null : at;
      filter();
    };
  });
  filter();
}

// The map

// Rows that do not match lie in a pale layer below, so a filter adds no work and hides no hit.
function drawPoints() {
  const size = (rows) => Math.min(10, Math.max(2.5, 260 / Math.sqrt(rows.length)));
  const matching = new Set(found), others = everyRow.filter((row) => !matching.has(row));
  const start = (row) => `${data.names[row]} ${data.texts[row].slice(0, 60)}`;
  fill("others", others, { size: () => size(everyRow) });
  fill("found", found, { size: () => size(found), colour: colourOf, start });
}

// Each group's name stands where its points are densest. Large groups come first.
function groupNames(members) {
  const named = members.map((rows, at) => [rows, at]).filter(([rows, at]) => rows.length && (group ?? at) === at);
  return named.sort(([a], [b]) => b.length - a.length).slice(0, 3 * MOST_NAMES).map(([rows, at]) => {
    const some = rows.filter((_, place) => place % Math.ceil(rows.length / 100) === 0);
    const crowd = some.map((a) => some.reduce((sum, b) => sum + Math.exp(-10 * gap(a, data.x[b], data.y[b])), 0));
    return [some[crowd.indexOf(Math.max(...crowd))], grouping.names[at]];
  });
}

// As many as fit without overlapping, so zooming in shows more.
function drawNames() {
  const drawn = [], perPixel = unit();
  for (const [row, whole] of names) {
    if (drawn.length === MOST_NAMES) break;
    if (!isInView(row)) continue;
    const text = whole.slice(0, 40), x = data.x[row] / perPixel, y = data.y[row] / perPixel;
    const overlaps = (one) => Math.abs(one.y - y) < 18 && Math.abs(one.x - x) < 4 * (one.text.length + text.length);
    if (!drawn.some(overlaps)) drawn.push({ row, text, x, y });
  }
  fill("names", drawn.map(({ row }) => row), { text: (_, at) => drawn[at].text });
}

const gap = (row, x, y) => Math.hypot(data.x[row] - x, data.y[row] - y);
const middle = (range) => (range.start + range.end) / 2;
const within = (range, value) => range.start <= value && value <= range.end;
const isInView = (row) => within(plot.x_range, data.x[row]) && within(plot.y_range, data.y[row]);
const unit = () => (plot.x_range.end - plot.x_range.start) / $("map").clientWidth; // of a pixel

function look(x, y, perPixel) {
  const width = perPixel * $("map").clientWidth / 2, height = perPixel * $("map").clientHeight / 2;
  plot.x_range.setv({ start: x - width, end: x + width });
  plot.y_range.setv({ start: y - height, end: y + height });
}

function move(right, up, zoom = 1) {
  look(middle(plot.x_range) + right * unit(), middle(plot.y_range) + up * unit(), unit() / zoom);
}

function showAll() {
  look(0, 0, 2.2 / Math.min($("map").clientWidth, $("map").clientHeight));
}

function reset() {
  $("controls").reset();
  chosen = null;
  showAll();
  listGroups();
}

function soon(action) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, 120);
  };
}

const KEYS = {
  ArrowLeft: () => move(-60, 0), ArrowRight: () => move(60, 0),
  ArrowUp: () => move(0, 60), ArrowDown: () => move(0, -60),
  "+": () => move(0, 0, 1.5), "=": () => move(0, 0, 1.5), "-": () => move(0, 0, 1 / 1.5), 0: showAll,
};

async function start() {
  document.title = $("title").textContent = data.title;
  $("note").textContent = data.note;
  $("doubts").hidden = !data.probabilities;
  $("colouring").hidden = data.groupings.length < 2;
  data.groupings.forEach(({ title }) => add($("grouping"), "option", title));
  await Bokeh.embed.embed_item(data.plot, "map");
  plot = Bokeh.documents[0].get_model_by_name("plot");
  const ends = data.edges.map(([, end]) => end);
  fill("edges", data.edges.map(([row]) => row), { x1: (_, at) => data.x[ends[at]], y1: (_, at) => data.y[ends[at]] });
  plot.on_event("tap", ({ x, y }) => {
    const row = found.reduce((best, one) => (gap(one, x, y) < gap(best, x, y) ? one : best), found[0]);
    choose(gap(row, x, y) <= TAP_PIXELS * unit() ? row : null);
  });
  const redraw = soon(drawNames);
  for (const range of [plot.x_range, plot.y_range]) range.change.connect(redraw);
  $("map").onkeydown = (event) => {
    if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    KEYS[event.key]();
  };
  $("rows").onkeydown = (event) => {
    const next = { ArrowDown: event.target.nextSibling, ArrowUp: event.target.previousSibling }[event.key];
    if (!next?.click) return;
    event.preventDefault();
    next.focus();
    next.click();
  };
  $("search").oninput = $("probability").oninput = soon(filter);
  $("controls").onsubmit = (event) => event.preventDefault();
  $("grouping").onchange = listGroups;
  $("in").onclick = KEYS["+"];
  $("out").onclick = KEYS["-"];
  $("reset").onclick = reset;
  $("more").onclick = listMore;
  $("close").onclick = () => choose(null);
  $("copy").onclick = () => navigator.clipboard.writeText(data.names[chosen]);
  reset();
  new ResizeObserver(() => move(0, 0)).observe($("map"));
}

start();
