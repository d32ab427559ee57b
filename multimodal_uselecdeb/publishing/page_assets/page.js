"use strict";
// Submitters' text enters the page only through `append`, which makes text nodes.
const board = JSON.parse(document.getElementById("board-data").textContent);
const ANY_AUDIO = "all", NO_AUDIO = "none";
const COLOURS = ["#2f7ed8", "#e07b1a", "#1d9a6c", "#d1495b", "#8e62c9", "#17a2b8", "#a8772a", "#d45fb0", "#7a9a1e"];
const GREY = "#8b93a1";
const PLOT_WIDTH = 220;
const state = { sort: "macro", descending: true };

const $ = (selector) => document.querySelector(selector);
const distinct = (values) => [...new Set(values)];
const fixed = (value) => value?.toFixed(3) ?? "";
const figure = (spread) => fixed(spread.mean) + (spread.std == null ? "" : ` ± ${fixed(spread.std)}`);
const seconds = (value) => value.toFixed(value < 0.01 ? 3 : value < 1 ? 2 : value < 100 ? 1 : 0);
const isHeard = (row) => row.is_majority || [ANY_AUDIO, row.audio ?? NO_AUDIO].includes(state.audio);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "colour") node.style.color = value;
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const diamond = (x, y, title) =>
  svg("path", { class: "paper", d: `M${x} ${y - 4}l4 4l-4 4l-4 -4z` }, title && svg("title", {}, title));

function scoreScale(values, from, to, most) {
  const least = Math.min(...values), greatest = Math.max(...values);
  const step = [0.02, 0.05, 0.1, 0.2].find((each) => (greatest - least) / each < most - 1) ?? 0.25;
  const first = Math.floor(least / step), count = Math.max(1, Math.ceil(greatest / step) - first);
  const place = (value) => from + ((value / step - first) / count) * (to - from);
  return { place, ticks: Array.from({ length: count + 1 }, (_, index) => +((first + index) * step).toFixed(2)) };
}

function logScale(values, from, to) {
  const low = Math.log10(Math.min(...values) / 1.4), high = Math.log10(Math.max(...values) * 1.4);
  const ticks = [];
  for (let power = Math.floor(low); power <= high; power++) {
    for (const digit of high - low > 2.5 ? [1] : [1, 2, 5]) ticks.push(+`${digit}e${power}`);
  }
  const place = (value) => from + ((Math.log10(value) - low) / (high - low)) * (to - from);
  return { place, ticks: ticks.filter((tick) => place(tick) >= from && place(tick) <= to) };
}

const reach = (row) => [row.macro_f1.mean, ...(row.interval ? [row.interval.low, row.interval.high] : [])];

// The table

const notesOf = (row) => row.remarks ?? (row.note ? [row.note] : []);
const voiceOf = (row) => row.audio_notice && html("span", { class: "remark", title: row.audio_notice }, " artificial");

function nameCell(row, { notes }) {
  const url = row.submission?.url;
  const name = /^https?:\/\//.test(url) ? html("a", { href: url, rel: "nofollow noopener ugc" }, row.model) : row.model;
  return [
    html("bdi", { class: "name", title: row.key }, name),
    row.has_namesake && html("span", { class: "aside" }, ` ${row.key.slice(0, 6)}`),
    notesOf(row).map((text) => html("sup", { class: "remark", title: text }, ` ${notes.indexOf(text) + 1}`)),
    row.submission?.description && html("div", { class: "aside" }, row.submission.description),
  ];
}

function timeCell(row) {
  if (row.fit_seconds == null) return "";
  const title = row.hardware.join(", ") + (row.is_shared ? `; ${board.shared_hardware}` : "");
  return html("span", { title }, (row.is_shared ? "* " : "") + seconds(row.fit_seconds));
}

function plotCell(row, { scale, floor }) {
  const [mean, low, high] = reach(row).map(scale.place);
  return svg("svg", { width: PLOT_WIDTH, height: 18, "aria-hidden": true },
    scale.ticks.map(scale.place).map((x) => svg("line", { class: "grid", x1: x, x2: x, y1: -5, y2: 23 })),
    floor != null && svg("line", { class: "floor", x1: scale.place(floor), x2: scale.place(floor), y1: -5, y2: 23 }),
    row.interval && svg("line", { class: "interval", x1: low, x2: high, y1: 9, y2: 9 }),
    row.source ? diamond(mean, 9) : svg("circle", { class: "mean", cx: mean, cy: 9, r: 3.5 }));
}

const numeric = (id, title, value, show) => ({ id, title, value, show, class: "number", descending: true });
const COLUMNS = [
  { id: "rank", title: "#", class: "number", value: (row) => row.rank },
  { id: "model", title: "Model", class: "text", value: (row) => row.model.toLowerCase(), show: nameCell },
  { id: "audio", title: "Audio", value: (row) => row.audio ?? NO_AUDIO, show: (row) => [row.audio ?? NO_AUDIO, voiceOf(row)] },
  { id: "macro", title: "Macro-F1", descending: true, value: (row) => row.macro_f1.mean, show: (row) => figure(row.macro_f1) },
  { id: "interval", title: "95% interval", descending: true, value: (row) => row.interval?.low,
    show: (row) => row.interval && `${fixed(row.interval.low)}–${fixed(row.interval.high)}` },
  { id: "plot", show: plotCell },
  numeric("weighted", "Weighted", (row) => row.weighted_f1?.mean, (row) => fixed(row.weighted_f1?.mean)),
  numeric("seeds", "Seeds", (row) => row.seeds),
  { id: "time", title: "Training s", class: "number", value: (row) => row.fit_seconds, show: timeCell },
  { id: "status", title: "Status", value: (row) => row.status },
];

function sorted(rows) {
  const { value } = COLUMNS.find((column) => column.id === state.sort);
  return [...rows].sort((one, other) => {
    const [a, b] = [value(one), value(other)];
    if (a == null || b == null) return (a == null) - (b == null);
    return ((a > b) - (a < b)) * (state.descending ? -1 : 1);
  });
}

function heading(column, scale) {
  if (!column.title) {
    return html("th", { "aria-label": "Macro-F1 and its interval, drawn" }, svg("svg", { width: PLOT_WIDTH, height: 14 },
      scale.ticks.map((tick) => svg("text", { x: scale.place(tick), y: 12, "text-anchor": "middle" }, tick))));
  }
  const isSorted = state.sort === column.id;
  const button = html("button", { type: "button", id: `sort-${column.id}` }, column.title);
  button.onclick = () => {
    Object.assign(state, { sort: column.id, descending: isSorted ? !state.descending : !!column.descending });
    render();
    $(`#sort-${column.id}`).focus();
  };
  const order = isSorted ? (state.descending ? "descending" : "ascending") : null;
  return html("th", { class: column.class, scope: "col", "aria-sort": order }, button);
}

function footnotes(rows, notes, more = []) {
  const lines = distinct(rows.flatMap(notesOf)).map((text) => [html("sup", {}, notes.indexOf(text) + 1), " ", text]);
  const all = [...lines, ...more].map((line) => html("div", {}, line));
  return all.length ? [html("tr", {}, html("td", { class: "notes remark", colspan: COLUMNS.length }, all))] : [];
}

function drawTable(rows, published, floor) {
  const scale = scoreScale([0.5, ...rows.flatMap(reach), ...published.flatMap(reach)], 10, PLOT_WIDTH - 10, 6);
  const notes = distinct([...rows, ...published].flatMap(notesOf));
  const line = (row) => html("tr", { class: row.is_majority ? "majority" : null }, COLUMNS.map((column) =>
    html("td", { class: column.class }, (column.show ?? column.value)(row, { scale, floor, notes }))));
  $("#board thead tr").replaceChildren(...COLUMNS.map((column) => heading(column, scale)));
  const shared = rows.some((row) => row.is_shared) ? [`* ${board.shared_hardware}`] : [];
  $("#scored").replaceChildren(...sorted(rows).map(line));
  $("#scored-notes").replaceChildren(...footnotes(rows, notes, shared));
  $("#published-notes").replaceChildren(...footnotes(published, notes));
  $("#published").replaceChildren(...distinct(published.map((row) => row.source)).flatMap((source) => [
    html("tr", {}, html("th", { colspan: COLUMNS.length }, `Published, not ranked: ${source}`)),
    ...sorted(published.filter((row) => row.source === source)).map(line),
  ]));
}

// The charts

function drawChart(node, axis, series, marks, floor) {
  const [width, height, left, bottom] = [560, 270, 40, 232];
  const points = series.flatMap((each) => each.points);
  node.setAttribute("viewBox", `0 0 ${width} ${height}`);
  if (!points.length) return node.replaceChildren(svg("text", { x: left, y: 40 }, "No entry here has this figure."));
  const scores = [...points, ...marks].flatMap((point) => reach(point.row)).concat(floor ?? []);
  const x = logScale([...points, ...marks].map((point) => point.x), left, width - 8);
  const y = scoreScale(scores, bottom, 8, 8);
  const at = (point) => [x.place(point.x), y.place(point.row.macro_f1.mean)];
  const dot = (point) => {
    const [cx, cy] = at(point), { interval } = point.row;
    return [
      interval && svg("line", { class: "whisker", x1: cx, x2: cx, y1: y.place(interval.low), y2: y.place(interval.high) }),
      svg("circle", { cx, cy, r: 3.5, class: point.hollow ? "hollow" : null }, svg("title", {}, describe(point))),
    ];
  };
  node.replaceChildren(svg("g", {},
    y.ticks.map((tick) => [
      svg("line", { class: "grid", x1: left, x2: width - 8, y1: y.place(tick), y2: y.place(tick) }),
      svg("text", { x: left - 6, y: y.place(tick) + 4, "text-anchor": "end" }, tick.toFixed(2)),
    ]),
    x.ticks.map((tick) => svg("text", { x: x.place(tick), y: bottom + 16, "text-anchor": "middle" }, tick.toLocaleString("en"))),
    svg("text", { x: (left + width) / 2, y: height - 4, "text-anchor": "middle" }, axis),
    floor != null && [
      svg("line", { class: "floor", x1: left, x2: width - 8, y1: y.place(floor), y2: y.place(floor) }),
      svg("text", { x: width - 8, y: y.place(floor) - 4, "text-anchor": "end" }, "majority"),
    ],
    marks.map((mark) => diamond(...at(mark), describe(mark))),
    [...series].reverse().map((each) => svg("g", { class: "series", colour: each.colour, "data-series": each.index },
      each.points.length > 1 && svg("polyline", { points: each.points.map(at).join(" ") }), each.points.map(dot)))));
}

const describe = ({ row, about }) => [`${row.label}: ${figure(row.macro_f1)}`, about, ...(row.remarks ?? [])].join("\n");

function drawCharts(contest, rows, floor) {
  const family = board.contests.filter((each) => ["task", "family", "data"].every((key) => each[key] === contest[key]));
  const sizeOf = (each) => Math.max(...each.rows.map((row) => row.train_size));
  const models = rows.filter((row) => !row.is_majority).map((row, index) => ({ row, index, colour: COLOURS[index] ?? GREY }));
  const bySize = models.map((model) => {
    const isSame = (row) => row.label === model.row.label && row.status === model.row.status;
    const found = family.map((each) => (each === contest ? model.row : each.rows.find(isSame))).filter(Boolean);
    const points = found.map((row) => ({ row, x: row.train_size, about: `${row.config}, ${row.train_size} sentences` }));
    return { ...model, points: points.filter((point) => point.x > 0).sort((one, other) => one.x - other.x) };
  });
  const papers = family.flatMap((each) =>
    each.published.filter(isHeard).map((row) => ({ row, x: sizeOf(each), about: `${row.source}, ${row.config}` })));
  const byTime = models.filter(({ row }) => row.fit_seconds != null).map((model) => {
    const { fit_seconds, hardware, is_shared } = model.row;
    const about = `${seconds(fit_seconds)} s on ${hardware.join(", ")}` + (is_shared ? `, ${board.shared_hardware}` : "");
    return { ...model, points: [{ row: model.row, x: Math.max(fit_seconds, 0.001), hollow: is_shared, about }] };
  });
  drawChart($("#by-size"), "training sentences", bySize, papers, floor);
  drawChart($("#by-time"), "seconds to train", byTime, [], floor);

  const single = (index) => document.querySelectorAll(".series").forEach((node) =>
    node.classList.toggle("dimmed", index != null && +node.dataset.series !== index));
  $("#legend").replaceChildren(...models.map(({ row, index, colour }) => {
    const item = html("li", { tabindex: 0, title: row.remarks.join("\n") }, html("i", { colour }),
      html("bdi", {}, row.label), voiceOf(row));
    item.onmouseenter = item.onfocus = () => single(index);
    item.onmouseleave = item.onblur = () => single(null);
    return item;
  }));
  const hardware = distinct(models.flatMap(({ row }) => row.hardware));
  $("#chart-notes").textContent = [
    papers.length && "Diamonds are published figures.",
    models.some(({ row }) => row.is_shared) && `Hollow points were ${board.shared_hardware}.`,
    hardware.length && `Times are from: ${hardware.join("; ")}.`,
  ].filter(Boolean).join(" ");
}

// The filters. They are kept in the address, so that a view can be linked to.

function choose(name, options) {
  state[name] = [state[name], board.defaults[name], options[0]].find((each) => options.includes(each));
  $(`#${name}`).replaceChildren(...options.map((each) => new Option(each, each, false, each === state[name])));
}

function render() {
  let contests = board.contests;
  for (const name of ["task", "config", "data"]) {
    choose(name, distinct(contests.map((each) => each[name])));
    contests = contests.filter((each) => each[name] === state[name]);
  }
  const [contest] = contests;
  $("#data").parentElement.hidden = $("#data").options.length < 2;
  choose("audio", distinct([ANY_AUDIO, ...[...contest.rows, ...contest.published].map((row) => row.audio ?? NO_AUDIO)]));

  const rows = contest.rows.filter(isHeard);
  for (const row of rows) row.has_namesake = row.key && rows.some((other) => other !== row && other.label === row.label);
  const floor = rows.find((row) => row.is_majority)?.macro_f1.mean;
  $("#about").textContent = `${contest.about} Data ${contest.data}.`;
  $("#notice").textContent = contest.notice;
  drawTable(rows, contest.published.filter(isHeard), floor);
  drawCharts(contest, rows, floor);
  const others = contest.other_published.filter(isHeard);
  $("#other").hidden = !others.length;
  $("#other tbody").replaceChildren(...others.map((row) => html("tr", {},
    [row.model, row.audio ?? NO_AUDIO, row.measure, fixed(row.value), row.source].map((text) => html("td", {}, text)),
    html("td", { class: "text aside" }, row.note))));
}

const FILTERS = ["task", "config", "audio", "data"];
function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const name of FILTERS) state[name] = given.get(name);
  render();
}
$("#filters").onchange = () => {
  const shown = FILTERS.filter((name) => !$(`#${name}`).parentElement.hidden);
  history.replaceState(null, "", `#${new URLSearchParams(shown.map((name) => [name, $(`#${name}`).value]))}`);
  readAddress();
};
window.onhashchange = readAddress;
readAddress();
