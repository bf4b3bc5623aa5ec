// report.html: the views of views.js on one page, filled from the data that the page holds.

const FIRST_PEOPLE = 12;
const FIRST_DOUBTS = 18;
const LINKS = {
  cast: "Cast",
  doubts: "To check",
  timeline: "Timeline",
  "screen-time": "Screen time",
  together: "Together",
};

function castView({ people, totals, faceless }) {
  const cards = make("div");
  const search = make("input", { id: "find", type: "search", placeholder: "Find a name", ariaLabel: "Find a name" });
  search.hidden = people.length <= FIRST_PEOPLE;
  search.oninput = () => {
    const wanted = search.value.trim().toLowerCase();
    const matches = people.filter(({ label }) => label.toLowerCase().includes(wanted));
    const list = make("ol", { className: "people" });
    const [, after] = withMore(list, matches, FIRST_PEOPLE, (person) => personCard(person));
    const unlisted = totals.people - people.length;
    if (!matches.length) after.append(wanted ? "Nobody here has that name." : "Nobody was identified.");
    if (unlisted) after.append(` cast.csv lists ${counted(unlisted, "more person", "more people")}.`);
    cards.replaceChildren(list, after);
  };
  search.oninput();
  const about = "By screen time. To name or correct people, run “facemil review” on the run's folder.";
  return make("section", { id: "cast" }, heading("Cast", about, search), cards, facelessView(faceless));
}

function doubtsView({ count, faces }) {
  const listed = count > faces.length ? `${faces.length} of ` : "";
  const about = `${listed}${counted(count, "track")} unidentified or under ${percent(SURE)} sure, the longest first.`;
  const tiles = withMore(make("ol", { className: "tracks" }), faces, FIRST_DOUBTS, (face) => trackTile(face));
  return section("doubts", "Faces to check", about, tiles);
}

const content = JSON.parse(find("#content").textContent);
showTotals(content.totals);
find("main").append(
  problemsView(content.problems),
  castView(content),
  ...(content.doubts.count ? [doubtsView(content.doubts)] : []),
  ...chartViews(content.people, content.charts),
);
for (const [id, title] of Object.entries(LINKS)) {
  if (find(`#${id}`)) find("nav").append(make("a", { href: `#${id}` }, title));
}
