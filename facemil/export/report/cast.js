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
  const summary = make("summary", {}, `Seen speaking ${counted(quotes.count, "line")}`);
  return [make("ul", {}, first), rest.length ? make("details", {}, summary, make("ul", {}, rest)) : make("p", {}, summary.textContent)];
}

function personCard(who) {
  const person = data.people[who];
  const [best, ...sample] = person.faces;
  const name = make("button", { className: "name", dir: "auto", title: "Rename, merge or ignore", onclick: () => correctPerson(who) }, nameOf(who));
  const confidence = make("span", { className: person.confidence < data.sure ? "unsure" : "" }, `${percent(person.confidence)} sure`);
  const extent = data.episodes.length > 1 ? counted(person.episodes, "episode") : counted(person.tracks, "track");
  const summary = make("div", {},
    make("h3", { className: person.name ? "" : "unnamed" }, name),
    mark(`person ${who}`),
    make("p", { className: "time" }, clock(person.seconds)),
    make("div", { className: "bar", style: `--share: ${person.seconds / data.people[0].seconds}` }),
    make("p", {}, confidence, ` · ${extent}`),
  );
  return make("li", { className: "panel", style: colour(who) },
    make("div", { className: "lead" }, faceButton(best), summary),
    sample.length > 0 && make("div", { className: "sample" }, sample.map(faceButton)),
    make("div", { className: "evidence" }, evidence(person)),
  );
}

function showCast() {
  const wanted = find("#find").value.trim().toLowerCase();
  const matches = [...data.people.keys()].filter((who) => nameOf(who).toLowerCase().includes(wanted));
  showFirst(find(".people"), find("#cast .after"), matches, FIRST_PEOPLE, personCard);
  const unlisted = data.totals.people - data.people.length;
  if (!matches.length) find("#cast .after").append(wanted ? "Nobody here has that name." : "Nobody was identified.");
  if (unlisted) find("#cast .after").append(` cast.csv lists ${counted(unlisted, "more person", "more people")}, seen for less time.`);
}

function doubtCard(face) {
  const identified = face.who < data.totals.people;
  const guess = face.name || (face.who < OTHERS ? nameOf(face.who) : "A minor person");
  return make("li", {},
    faceButton(face),
    make("b", { dir: "auto" }, identified ? `${guess}?` : "Unidentified"),
    make("small", {}, `${(face.span[1] - face.span[0]).toFixed(1)} s`, identified && ` · ${percent(face.confidence)} sure`),
    make("small", {}, `${face.anchor[0]} ${clock(face.span[0])}`),
  );
}

function showDoubts() {
  const { count, faces } = data.doubts;
  if (!count) return dropSection("doubts");
  const listed = count > faces.length ? `${faces.length} of ${counted(count, "track")}` : counted(count, "track");
  find("#doubts > p").textContent = `${listed} unidentified or under ${percent(data.sure)} sure. The long and the uncertain come first.`;
  showFirst(find(".doubts"), find("#doubts .after"), faces, FIRST_DOUBTS, doubtCard);
}

find("#find").hidden = data.people.length <= FIRST_PEOPLE;
find("#find").oninput = showCast;
showCast();
showDoubts();
