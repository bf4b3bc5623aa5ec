// The cast, and the faces to check.

const FIRST_PEOPLE = 12;
const FIRST_DOUBTS = 18;

function faceButton(face) {
  const title = `Correct the face at ${whereAndWhen(face)}`;
  const properties = { className: "face", title, ariaLabel: title, onclick: () => correctFace(face) };
  return make("button", properties, picture(face), mark(`track ${face.track}`));
}

function evidence({ name, quotes }) {
  if (!name) return make("p", {}, "The dialogue gave no name.");
  if (!quotes.count) return make("p", {}, "Not seen speaking a line of their own.");
  const quote = ([episode, time, text]) =>
    make("li", {}, make("q", { dir: "auto" }, text), " ", make("small", {}, `${episode} ${clock(time)}`));
  const [first, ...rest] = quotes.lines.map(quote);
  const seen = `Seen speaking ${counted(quotes.count, "line")}`;
  const more = make("details", {}, make("summary", {}, seen), make("ul", {}, rest));
  return [make("ul", {}, first), rest.length ? more : make("p", {}, seen)];
}

function personSummary(who) {
  const { name, seconds, confidence, episodes, tracks } = data.people[who];
  const button = { className: "name", title: "Rename, merge or ignore", onclick: () => correctPerson(who) };
  const unsure = { className: confidence < data.sure ? "unsure" : "" };
  const extent = data.episodes.length > 1 ? counted(episodes, "episode") : counted(tracks, "track");
  return [
    make("h3", { className: name ? "" : "unnamed" }, make("button", button, make("bdi", {}, nameOf(who)))),
    mark(`person ${who}`),
    make("p", { className: "time" }, duration(seconds)),
    make("div", { className: "bar", style: `--share: ${seconds / data.people[0].seconds}` }),
    make("p", {}, make("span", unsure, `${percent(confidence)} sure`), ` · ${extent}`),
  ];
}

function personCard(who) {
  const [best, ...sample] = data.people[who].faces;
  return make("li", { className: "panel", style: colour(who) }, [
    make("div", { className: "lead" }, faceButton(best), make("div", {}, personSummary(who))),
    sample.length > 0 && make("div", { className: "sample" }, sample.map(faceButton)),
    make("div", { className: "evidence" }, evidence(data.people[who])),
  ]);
}

function showCast() {
  const [wanted, after] = [find("#find").value.trim().toLowerCase(), find("#cast .after")];
  const matches = [...data.people.keys()].filter((who) => nameOf(who).toLowerCase().includes(wanted));
  const unlisted = data.totals.people - data.people.length;
  showFirst(find(".people"), after, matches, FIRST_PEOPLE, personCard);
  if (!matches.length) after.append(wanted ? "Nobody here has that name." : "Nobody was identified.");
  if (unlisted) after.append(` cast.csv lists ${counted(unlisted, "more person", "more people")}.`);
}

function showFaceless() {
  if (!data.faceless.length) return;
  const names = data.faceless.map(([name, lines]) => `${name} (${counted(lines, "line")})`);
  if (names.length > FIRST_PEOPLE) names.splice(FIRST_PEOPLE, Infinity, "and more");
  find("#faceless").textContent = `Heard, but matched to no face: ${names.join(", ")}.`;
}

function doubtCard(face) {
  const identified = face.who < data.totals.people;
  const guess = face.name || (face.who < OTHERS ? nameOf(face.who) : "A minor person");
  const [start, end] = face.span;
  return make("li", {}, [
    faceButton(face),
    make("b", {}, make("bdi", {}, identified ? guess : "Unidentified"), identified && "?"),
    make("small", {}, `${(end - start).toFixed(1)} s`, identified && ` · ${percent(face.confidence)} sure`),
    make("small", {}, `${face.anchor[0]} ${clock(start)}`),
  ]);
}

function showDoubts() {
  const { count, faces } = data.doubts;
  if (!count) return dropSection("doubts");
  const listed = `${count > faces.length ? `${faces.length} of ` : ""}${counted(count, "track")}`;
  find("#doubts > p").prepend(`${listed} unidentified or under ${percent(data.sure)} sure. `);
  showFirst(find(".doubts"), find("#doubts .after"), faces, FIRST_DOUBTS, doubtCard);
}

find("#find").hidden = data.people.length <= FIRST_PEOPLE;
find("#find").oninput = showCast;
showCast();
showFaceless();
showDoubts();
