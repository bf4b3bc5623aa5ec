// Collect corrections, and save them after those already in force. The page marks them; a run applies them.

const pending = []; // each has the key of its subject, a label for it, and rows of the file
const dialog = find("dialog");
const formula = new RegExp(`^(?:${data.corrections.formula})`);
let subject; // the person or the track that the dialog is about
let saved = true;

const whereAndWhen = ({ anchor, span }) => `${anchor[0]}, ${clock(span[0])}–${clock(span[1])}`;
const changesTo = (key) => pending.filter((change) => change.key === key);
const labelFor = (key) => changesTo(key).map(({ label }) => label).join(", ");
const allRows = () => [...data.corrections.rows, ...pending.flatMap(({ rows }) => rows)];

/** An element that tells of the pending changes to a person or a track. */
function mark(key) {
  const element = make("span", { className: "mark" }, labelFor(key));
  element.dataset.key = key;
  return element;
}

/** A person's name once the pending changes are applied. */
function currentName(who) {
  const rows = changesTo(`person ${who}`).flatMap(({ rows }) => rows);
  return rows.findLast(({ name }) => name)?.name ?? data.people[who].name;
}

function correctPerson(who) {
  const { anchor, faces, tracks, seconds } = data.people[who];
  const others = [...data.people.keys()].filter((other) => other !== who);
  const options = others.map((other) => new Option(currentName(other) || nameOf(other), other));
  subject = { key: `person ${who}`, anchor, scope: "", name: currentName(who) };
  find("#merge-with").replaceChildren(new Option("", ""), ...options);
  find("#merge").hidden = !others.length;
  find("#detach").hidden = true;
  const about = `The whole person: ${counted(tracks, "track")}, ${duration(seconds)}`;
  openDialog(faces[0], nameOf(who), about, subject.name);
}

function correctFace(face) {
  subject = { key: `track ${face.track}`, anchor: face.anchor, scope: " track" };
  find("#merge").hidden = true;
  find("#detach").hidden = face.who === data.totals.people;
  openDialog(face, "Who is this?", `This track alone: ${whereAndWhen(face)}`, face.name);
}

function openDialog(face, title, about, name) {
  find(".subject img").replaceWith(picture(face));
  find("#subject").textContent = title;
  find(".subject p").textContent = about;
  find("#new-name").value = name;
  dialog.showModal();
  find("#new-name").select();
}

function row(action, cells) {
  const [episode, time, x, y] = subject.anchor;
  return { action, episode, time, x, y, ...cells };
}

/** Faces with different names are different people, so every face given the old name gets the new one. */
function renaming(name) {
  const verdicts = allRows().filter(({ action }) => /^(name|ignore)/.test(action));
  const latest = new Map(verdicts.map((each) => [[each.episode, +each.time, +each.x, +each.y].join(), each]));
  const old = subject.name?.toLowerCase();
  const stale = [...latest.values()].filter((each) => old && each.name?.toLowerCase() === old);
  return [...stale.map((each) => ({ ...each, name })), row(`name${subject.scope}`, { name })];
}

function merge(other) {
  const [other_episode, other_time, other_x, other_y] = data.people[other].anchor;
  const name = currentName(other);
  const rows = name && subject.name && name !== subject.name ? renaming(name) : [];
  rows.push(row("merge", { other_episode, other_time, other_x, other_y }));
  correct(`merge with ${name || nameOf(other)}`, rows);
}

function correct(label, rows) {
  pending.push({ key: subject.key, label, rows });
  dialog.close();
  showPending();
}

function showPending() {
  for (const each of document.querySelectorAll(".mark")) each.textContent = labelFor(each.dataset.key);
  const kept = data.corrections.rows.length;
  const earlier = kept ? `, with the ${kept} already in force` : "";
  saved = !pending.length;
  find("#unsaved").hidden = saved;
  find("#unsaved p").textContent = `${counted(pending.length, "correction")} to save${earlier}.`;
}

function csvCell(value = "") {
  if (typeof value === "number") return value;
  const text = formula.test(value) ? `'${value}` : value;
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function save() {
  const { columns } = data.corrections;
  const table = [columns, ...allRows().map((each) => columns.map((column) => each[column]))];
  const file = new Blob(table.map((values) => `${values.map(csvCell).join(",")}\n`), { type: "text/csv" });
  make("a", { href: URL.createObjectURL(file), download: "corrections.csv" }).click();
  saved = true;
  find("#unsaved p").textContent = "Put the download beside this report as corrections.csv, and run again.";
}

find("#rename").onsubmit = (event) => {
  event.preventDefault();
  const name = find("#new-name").value.trim();
  correct(`→ ${name}`, renaming(name));
};
find("#merge").onsubmit = (event) => {
  event.preventDefault();
  merge(Number(find("#merge-with").value));
};
find("#detach").onclick = () => correct("somebody else", [row("split")]);
find("#ignore").onclick = () => correct("ignore", [row(`ignore${subject.scope}`)]);
find("#cancel").onclick = () => dialog.close();
find("#save").onclick = save;
find("#undo").onclick = () => {
  pending.pop();
  showPending();
};
for (const name of new Set([...data.faceless.map(([name]) => name), ...data.people.map(({ name }) => name)])) {
  if (name) find("#names").append(new Option(name));
}
addEventListener("beforeunload", (event) => saved || event.preventDefault());
