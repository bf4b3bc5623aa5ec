// What every section uses, and the head of the page. The scripts are joined into one module, this first.

const data = JSON.parse(document.getElementById("content").textContent);
const OTHERS = data.people.length;
const UNIDENTIFIED = OTHERS + 1;
const COLOURS = 8;

const find = (selector) => document.querySelector(selector);

/** An element. Strings among the children become text, so nothing here is ever parsed as HTML. */
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

function clock(seconds) {
  const whole = Math.round(seconds);
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const two = (number) => String(number).padStart(2, "0");
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(whole % 60)}`;
}

const duration = (seconds) => (seconds < 0.5 ? "<0:01" : clock(seconds));
const counted = (count, one, many = `${one}s`) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
const percent = (share) => `${Math.round(100 * share)}%`;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const picture = (face) => make("img", { src: `data:image/jpeg;base64,${face.jpeg}`, alt: "" });
const colour = (who) => `--colour: var(--${who < Math.min(COLOURS, OTHERS) ? `person-${who}` : "anyone"})`;

function nameOf(who) {
  if (who >= OTHERS) return who === OTHERS ? "Others" : "Unidentified";
  return data.people[who].label;
}

/** A small face with its name. */
function chip(who) {
  const face = who < OTHERS ? picture(data.people[who].faces[0]) : make("i");
  const name = nameOf(who);
  return make("span", { className: "chip", style: colour(who), title: name }, face, make("bdi", {}, name));
}

/** Fill a list with its first items, and put a button for the rest into `after`. */
function showFirst(list, after, items, first, draw) {
  const rest = () => {
    list.append(...items.slice(first).map(draw));
    after.replaceChildren();
    list.children[first].querySelector("button")?.focus();
  };
  list.replaceChildren(...items.slice(0, first).map(draw));
  const hidden = items.length - first;
  after.replaceChildren(hidden > 0 ? make("button", { onclick: rest }, `Show ${hidden} more`) : "");
}

function showTotals() {
  const { people, tracks, shots } = data.totals;
  find("#totals").textContent = [
    data.episodes.length === 1 ? data.episodes[0].id : counted(data.episodes.length, "episode"),
    `${clock(sum(data.episodes.map((episode) => episode.seconds)))} of video`,
    counted(people, "person", "people"),
    counted(tracks, "face track"),
    counted(shots, "shot"),
  ].join(" · ");
}

function showProblems() {
  const line = ([episode, message]) => make("li", {}, episode && make("b", {}, episode), " ", message);
  for (const { kind, title, advice, items } of data.problems) {
    const open = kind !== "note" || items.length <= 3;
    const [list, after] = [make("ul"), make("p", { className: "after" })];
    showFirst(list, after, items, 4, line);
    const parts = [make("summary", {}, `${title} (${items.length})`), list, after, make("p", {}, advice)];
    find("#problems").append(make("details", { className: kind, open }, parts));
  }
}

function dropSection(id) {
  find(`#${id}`).hidden = find(`nav [href="#${id}"]`).hidden = true;
}

showTotals();
showProblems();
