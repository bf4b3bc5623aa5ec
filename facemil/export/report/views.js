// The views that the report and the review app share. Each takes data from content.py and returns elements.
// A page's scripts are joined into one module, and this file comes first.

const COLOURS = 8; // the leading people have a colour each
const SURE = 0.8; // a lower confidence is marked
const FIRST_LANES = 14;
const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600];

// Elements and text

const find = (selector) => document.querySelector(selector);

/** An element. Strings among the children become text, so nothing is ever parsed as HTML. */
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

const box = (className, ...children) => make("div", { className }, children);
const userText = (text) => make("bdi", {}, text);
const portrait = (face) => make("img", { src: `data:image/jpeg;base64,${face.jpeg}`, alt: "" });
const colour = (row) => `--colour: var(--${row >= 0 && row < COLOURS ? `person-${row}` : "anyone"})`;

function clock(seconds) {
  const whole = Math.round(seconds);
  const hours = Math.floor(whole / 3600);
  const minutes = Math.floor(whole / 60) % 60;
  const twoDigits = (number) => String(number).padStart(2, "0");
  return `${hours ? `${hours}:${twoDigits(minutes)}` : minutes}:${twoDigits(whole % 60)}`;
}

const duration = (seconds) => (seconds < 0.5 ? "<0:01" : clock(seconds));
const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
const percent = (share) => `${Math.round(100 * share)}%`;
const trackLength = (face) => `${(face.end - face.start).toFixed(1)} s`;
const whereAndWhen = (face) => `${face.episode} ${clock(face.start)}`;

function section(id, title, about, ...children) {
  return make("section", { id }, heading(title, about), children);
}

function heading(title, about, ...controls) {
  const words = make("div", {}, make("h2", {}, title), make("p", {}, about));
  return box("heading", words, controls.length > 0 && box("controls", controls));
}

/** Fill `list` with the first items, and return it with a button that adds the rest. */
function withMore(list, items, first, draw) {
  const after = make("p", { className: "after" });
  const showRest = () => {
    list.append(...items.slice(first).map(draw));
    after.replaceChildren();
  };
  list.replaceChildren(...items.slice(0, first).map(draw));
  if (items.length > first) {
    after.append(make("button", { onclick: showRest }, `Show ${items.length - first} more`));
  }
  return [list, after];
}

// The run as a whole

function showTotals({ episodes, onlyEpisode, seconds, people, tracks }) {
  find("#totals").textContent = [
    onlyEpisode || counted(episodes, "episode"),
    `${clock(seconds)} of video`,
    counted(people, "person", "people"),
    counted(tracks, "face track"),
  ].join(" · ");
}

function problemsView(problems) {
  const item = ([episode, message]) => make("li", {}, episode && make("b", {}, episode), " ", message);
  const group = ({ kind, title, advice, items }) =>
    make("details", { className: kind, open: kind !== "note" || items.length <= 3 }, [
      make("summary", {}, `${title} (${items.length})`),
      withMore(make("ul"), items, kind === "run" ? 12 : 4, item),
      make("p", {}, advice),
    ]);
  return make("section", { id: "problems", ariaLabel: "What needs attention" }, problems.map(group));
}

// People and faces

function quote({ episode, start, text }) {
  return make("li", {}, make("q", { dir: "auto" }, text), " ", make("small", {}, `${episode} ${clock(start)}`));
}

/** Why a person has their name, or which names they may have. */
function evidenceView({ name, quotes, candidates }) {
  const candidate = ({ name, probability, lines }, index) =>
    make("details", { className: "candidate", open: index === 0 }, [
      make("summary", {}, "Perhaps ", make("b", {}, userText(name)), ` (${percent(probability)})`),
      make("ul", {}, lines.map(quote)),
    ]);
  if (candidates.length) return candidates.map(candidate);
  if (!quotes.count) return make("p", {}, name ? "Not seen speaking." : "The dialogue gave no name.");

  const [first, ...rest] = quotes.lines.map(quote);
  const seen = `Seen speaking ${counted(quotes.count, "line")}`;
  const more = make("details", {}, make("summary", {}, seen), make("ul", {}, rest));
  return [make("ul", {}, first), rest.length ? more : make("p", {}, seen)];
}

function certainty({ confirmed, confidence }) {
  if (confirmed) return make("span", { className: "confirmed" }, "✓ Confirmed");
  return make("span", { className: confidence < SURE ? "unsure" : "" }, `${percent(confidence)} sure`);
}

function extent({ episodes, tracks }) {
  return episodes > 1 ? counted(episodes, "episode") : counted(tracks, "track");
}

const plainFace = (face) => make("span", { className: "face", title: whereAndWhen(face) }, portrait(face));

/** One person of the cast. The app passes its own `drawFace` and `drawName`, which can be clicked. */
function personCard(person, { drawFace = plainFace, drawName = userText } = {}) {
  const [best, ...sample] = person.faces;
  const summary = make("div", {}, [
    make("h3", { className: person.name ? "name" : "name unnamed" }, drawName(person.label)),
    make("p", { className: "time" }, duration(person.seconds)),
    make("div", { className: "bar", style: `--share: ${person.share}` }),
    make("p", {}, certainty(person), ` · ${extent(person)}`),
  ]);
  return make("li", { className: "panel", style: colour(person.row) }, [
    box("lead", drawFace(best), summary),
    sample.length > 0 && box("sample", sample.map((face) => drawFace(face))),
    box("evidence", evidenceView(person)),
  ]);
}

/** One track, in a grid of them. */
function trackTile(face, { drawFace = plainFace, withName = true } = {}) {
  return make("li", {}, [
    drawFace(face),
    withName && make("b", {}, userText(face.label)),
    make("small", {}, trackLength(face), face.identified && [" · ", certainty(face)]),
    make("small", { title: whereAndWhen(face) }, whereAndWhen(face)),
  ]);
}

function facelessView(speakers) {
  if (!speakers.length) return null;
  const names = speakers.map(({ name, lines }) => `${name} (${counted(lines, "line")})`);
  return make("p", { id: "faceless" }, `Heard, but matched to no face: ${names.join(", ")}.`);
}

// Charts. A `row` is a place in `people`, or one of these two.

const OTHERS = -1;
const UNIDENTIFIED = -2;

/** A small face with its name. */
function chip(people, row) {
  const label = row >= 0 ? people[row].label : row === OTHERS ? "Others" : "Unidentified";
  const face = row >= 0 ? portrait(people[row].faces[0]) : make("i");
  return make("span", { className: "chip", style: colour(row), title: label }, face, userText(label));
}

/** One path for all of a lane. `steps` are absences and presences in turn, in tenths of a second. */
function laneDrawing(steps, seconds) {
  const shape = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const moves = steps.map((step, index) => (index % 2 ? `v1h${step}v-1` : `m${step} 0`));
  const path = shape("path");
  path.setAttribute("d", `M0 0${moves.join("")}`);
  const drawing = shape("svg");
  drawing.setAttribute("viewBox", `0 0 ${seconds * 10} 1`);
  drawing.setAttribute("preserveAspectRatio", "none");
  drawing.ariaHidden = "true";
  drawing.append(path);
  return drawing;
}

function laneView(people, lane, seconds) {
  const drawing = laneDrawing(lane.steps, seconds);
  const total = make("span", {}, duration(lane.seconds));
  const view = make("div", { className: "lane", style: colour(lane.row) }, chip(people, lane.row), drawing, total);
  drawing.onpointermove = ({ clientX }) => {
    const { left, width } = drawing.getBoundingClientRect();
    view.title = clock((seconds * (clientX - left)) / width);
  };
  return view;
}

function timeAxis(seconds) {
  const step = TICK_SECONDS.find((step) => seconds / step <= 6) ?? seconds / 6;
  const times = Array.from({ length: Math.ceil((0.95 * seconds) / step) }, (_, index) => index * step);
  const ticks = times.map((time) => make("span", { style: `left: ${(100 * time) / seconds}%` }, clock(time)));
  return box("lane", make("span"), box("axis", ticks));
}

function timelineView(people, episodes) {
  const panel = box("panel lanes");
  const choices = episodes.map(({ id }) => new Option(id));
  const chooser = make("select", { id: "episode", ariaLabel: "Episode", hidden: episodes.length === 1 }, choices);
  chooser.onchange = () => {
    const { lanes, seconds } = episodes[chooser.selectedIndex];
    const rows = withMore(make("div"), lanes, FIRST_LANES, (lane) => laneView(people, lane, seconds));
    panel.replaceChildren(timeAxis(seconds), ...(lanes.length ? rows : ["No faces were found in this episode."]));
  };
  chooser.onchange();
  return make("section", { id: "timeline" }, heading("Timeline", "When each face is in the picture.", chooser), panel);
}

/** A table of durations, each cell shaded by its share of the longest. A null is left blank. */
function heatTable(people, corner, columns, rows) {
  const longest = rows.flatMap(({ values }) => values).reduce((most, value) => Math.max(most, value), 1);
  const cell = (value, index) =>
    value
      ? make("td", { style: `${colour(columns[index])}; --share: ${value / longest}` }, duration(value))
      : make("td", { className: "none" }, value === 0 && "–");
  const line = ({ label, values }) => make("tr", {}, make("th", { scope: "row" }, label), values.map(cell));
  const headings = columns.map((row) => make("th", { scope: "col" }, chip(people, row)));
  const head = make("thead", {}, make("tr", {}, make("td", {}, corner), headings));
  const table = make("table", {}, head, make("tbody", {}, rows.map(line)));
  return make("div", { className: "panel scroll", tabIndex: 0 }, table);
}

function screenTimeView(people, episodes) {
  const columns = [...[...people.keys()].slice(0, COLOURS), UNIDENTIFIED];
  const rows = episodes.map(({ id, lanes }, number) => {
    const showTimeline = (event) => {
      event.preventDefault();
      find("#episode").selectedIndex = number;
      find("#episode").onchange();
      find("#timeline").scrollIntoView();
    };
    const label = make("a", { href: "#timeline", dir: "auto", title: id, onclick: showTimeline }, id);
    return { label, values: columns.map((row) => lanes.find((lane) => lane.row === row)?.seconds ?? 0) };
  });
  const about = [
    "Time with the face in the picture. A person seen twice at once counts once.",
    people.length > COLOURS && " screen_time.csv has everyone.",
  ];
  return section("screen-time", "Screen time by episode", about, heatTable(people, "Episode", columns, rows));
}

function togetherView(people, together) {
  const rows = together.map((values, row) => ({ label: chip(people, row), values: values.with(row, null) }));
  const about = "Time with both faces in the picture at once. together.csv has every pair.";
  return section("together", "Who appears with whom", about, heatTable(people, "", [...together.keys()], rows));
}

/** The timeline, screen time by episode, and who appears with whom: those that have something to show. */
function chartViews(people, { episodes, together }) {
  const views = episodes.length ? [timelineView(people, episodes), screenTimeView(people, episodes)] : [];
  return together.length > 1 ? [...views, togetherView(people, together)] : views;
}
