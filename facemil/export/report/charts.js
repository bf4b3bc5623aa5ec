// The timeline, screen time by episode, and who appears with whom.

const FIRST_LANES = 14;
const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];

/** One path for all of a lane's stretches. Steps are absences and presences in turn, in tenths of seconds. */
function stretches(steps, seconds) {
  const shape = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const [drawing, path] = [shape("svg"), shape("path")];
  const moves = steps.map((step, index) => (index % 2 ? `v1h${step}v-1` : `m${step} 0`));
  path.setAttribute("d", `M0 0${moves.join("")}`);
  drawing.setAttribute("viewBox", `0 0 ${seconds * 10} 1`);
  drawing.setAttribute("preserveAspectRatio", "none");
  drawing.ariaHidden = "true";
  drawing.append(path);
  return drawing;
}

function laneRow(lane, seconds) {
  const [drawing, total] = [stretches(lane.steps, seconds), make("span", {}, duration(lane.seconds))];
  const row = make("div", { className: "lane", style: colour(lane.who) }, chip(lane.who), drawing, total);
  drawing.onpointermove = ({ clientX }) => {
    const { left, width } = drawing.getBoundingClientRect();
    row.title = clock((seconds * (clientX - left)) / width);
  };
  return row;
}

function axis(seconds) {
  const step = TICK_SECONDS.find((step) => seconds / step <= 6) ?? seconds / 6;
  const times = Array.from({ length: Math.ceil((0.95 * seconds) / step) }, (_, index) => index * step);
  const ticks = times.map((time) => make("span", { style: `left: ${(100 * time) / seconds}%` }, clock(time)));
  return make("div", { className: "lane" }, make("span"), make("div", { className: "axis" }, ticks));
}

function showTimeline() {
  const { lanes, seconds } = data.episodes[find("#episode").selectedIndex];
  const last = (lane) => Math.max(lane.who + 1 - OTHERS, 0);
  const ordered = [...lanes].sort((one, other) => last(one) - last(other) || other.seconds - one.seconds);
  const rows = make("div");
  showFirst(rows, find("#timeline .after"), ordered, FIRST_LANES, (lane) => laneRow(lane, seconds));
  find(".lanes").replaceChildren(axis(seconds), lanes.length ? rows : "No faces were found in this episode.");
}

/** A table of durations, each cell shaded by its share of the longest. A null is left blank. */
function heatTable(corner, columns, rows) {
  const longest = rows.flatMap(({ values }) => values).reduce((most, value) => Math.max(most, value), 1);
  const cell = (value, index) =>
    value
      ? make("td", { style: `${colour(columns[index])}; --share: ${value / longest}` }, duration(value))
      : make("td", { className: "none" }, value === 0 && "–");
  const line = ({ label, values }) => make("tr", {}, make("th", { scope: "row" }, label), values.map(cell));
  const headings = columns.map((who) => make("th", { scope: "col" }, chip(who)));
  const head = make("tr", {}, make("td", {}, corner), headings);
  return make("table", {}, make("thead", {}, head), make("tbody", {}, rows.map(line)));
}

function showScreenTime() {
  const columns = [...[...data.people.keys()].slice(0, COLOURS), UNIDENTIFIED];
  const rows = data.episodes.map(({ id, lanes }, number) => {
    const onclick = () => {
      find("#episode").selectedIndex = number;
      showTimeline();
    };
    const values = columns.map((who) => lanes.find((lane) => lane.who === who)?.seconds ?? 0);
    return { label: make("a", { href: "#timeline", dir: "auto", title: id, onclick }, id), values };
  });
  find("#screen-time .scroll").append(heatTable("Episode", columns, rows));
  if (data.totals.people > COLOURS) find("#screen-time > p").append(" screen_time.csv has everyone.");
}

function showTogether() {
  if (data.together.length < 2) return dropSection("together");
  const rows = data.together.map((values, who) => ({ label: chip(who), values: values.with(who, null) }));
  find("#together .scroll").append(heatTable("", [...data.together.keys()], rows));
}

if (data.episodes.length) {
  find("#episode").append(...data.episodes.map(({ id }) => new Option(id)));
  find("#episode").hidden = data.episodes.length === 1;
  find("#episode").onchange = showTimeline;
  showTimeline();
  showScreenTime();
} else {
  ["timeline", "screen-time"].forEach(dropSection);
}
showTogether();
