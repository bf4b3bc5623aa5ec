// Collect corrections, and save them after those already in force. A run applies them; the page only marks them.

const pending = []; // each has the key of its subject, a label for it, and rows of the file
const dialog = find("dialog");
const formula = new RegExp(`^(?:${data.corrections.formula})`);
let subject; // what the dialog is about
let saved = true;

const place = ([episode, time, x, y]) => ({ episode, time, x, y });
const otherPlace = (anchor) => Object.fromEntries(Object.entries(place(anchor)).map(([key, value]) => [`other_${key}`, value]));
const whereAndWhen = (face) => `${face.anchor[0]}, ${clock(face.span[0])}–${clock(face.span[1])}`;
const changesTo = (key) => pending.filter((change) => change.key === key).map((change) => change.label).join(", ");

/** An element that tells of the pending changes to a person or a track. */
function mark(key) {
  const element = make("span", { className: "mark", dir: "auto" }, changesTo(key));
  element.dataset.key = key;
  return element;
}

function correctPerson(who) {
  const person = data.people[who];
  const others = data.people.map((_, other) => new Option(nameOf(other), other)).filter((_, other) => other !== who);
  find("#merge-with").replaceChildren(new Option("", ""), ...others);
  subject = { key: `person ${who}`, anchor: person.anchor, scope: "", name: currentName(who) };
  const about = `All of this person: ${counted(person.tracks, "track")}, ${clock(person.seconds)} on screen`;
  openDialog(person.faces[0], nameOf(who), about, subject.name, { merge: others.length > 0, detach: false });
}

function correctFace(face) {
  subject = { key: `track ${face.track}`, anchor: face.anchor, scope: " track" };
  const about = `This track alone: ${whereAndWhen(face)}`;
  openDialog(face, "Who is this?", about, face.name, { merge: false, detach: face.who < data.totals.people });
}

function openDialog(face, title, about, name, offered) {
  find(".subject img").replaceWith(picture(face));
  find("#subject").textContent = title;
  find(".subject p").textContent = about;
  find("#new-name").value = name;
  find("#merge").hidden = !offered.merge;
  find("#detach").hidden = !offered.detach;
  dialog.showModal();
  find("#new-name").select();
}

const row = (action, cells) => ({ action, ...place(subject.anchor), ...cells });

/** A person's name once the pending changes are applied. */
function currentName(who) {
  const own = pending.filter(({ key }) => key === `person ${who}`).flatMap(({ rows }) => rows);
  return own.findLast(({ name }) => name)?.name ?? data.people[who].name;
}

/** Faces with different names are different people, so every face that was given the old name gets the new. */
function renaming(name) {
  const all = [...data.corrections.rows, ...pending.flatMap(({ rows }) => rows)];
  const verdicts = all.filter(({ action }) => /^(name|ignore)/i.test(action));
  const latest = new Map(verdicts.map((each) => [[each.episode, +each.time, +each.x, +each.y].join(), each]));
  const stale = [...latest.values()].filter((each) => subject.name && each.name?.toLowerCase() === subject.name.toLowerCase());
  return [...stale.map((each) => ({ ...each, name })), row(`name${subject.scope}`, { name })];
}

function correct(label, ...rows) {
  pending.push({ key: subject.key, label, rows });
  dialog.close();
  showPending();
}

function showPending() {
  for (const element of document.querySelectorAll(".mark")) element.textContent = changesTo(element.dataset.key);
  const earlier = data.corrections.rows.length ? `, with the ${data.corrections.rows.length} already in force` : "";
  saved = !pending.length;
  find("#unsaved").hidden = saved;
  find("#unsaved p").textContent = `${counted(pending.length, "correction")} to save${earlier}.`;
}

function cell(value = "") {
  if (typeof value === "number") return value;
  const text = formula.test(value) ? `'${value}` : value;
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function save() {
  const { rows, columns } = data.corrections;
  const all = [...rows, ...pending.flatMap((change) => change.rows)].map((each) => columns.map((column) => each[column]));
  const lines = [columns, ...all].map((values) => `${values.map(cell).join(",")}\n`);
  const href = URL.createObjectURL(new Blob(lines, { type: "text/csv" }));
  make("a", { href, download: "corrections.csv" }).click();
  saved = true;
  find("#unsaved p").textContent = "Put the download beside this report as corrections.csv, then run facemil again.";
}

find("#rename").onsubmit = (event) => {
  event.preventDefault();
  const name = find("#new-name").value.trim();
  correct(`→ ${name}`, ...renaming(name));
};
find("#merge").onsubmit = (event) => {
  event.preventDefault();
  const other = Number(find("#merge-with").value);
  const name = currentName(other);
  const renamed = name && subject.name && name !== subject.name ? renaming(name) : [];
  correct(`merge with ${name || nameOf(other)}`, ...renamed, row("merge", otherPlace(data.people[other].anchor)));
};
find("#detach").onclick = () => correct("somebody else", row("split"));
find("#ignore").onclick = () => correct("ignore", row(`ignore${subject.scope}`));
find("#cancel").onclick = () => dialog.close();
find("#save").onclick = save;
find("#undo").onclick = () => {
  pending.pop();
  showPending();
};
find("#names").append(...[...new Set(data.people.map(({ name }) => name))].filter(Boolean).map((name) => new Option(name)));
addEventListener("beforeunload", (event) => saved || event.preventDefault());
