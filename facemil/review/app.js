// The review app's pages, and how an edit is sent. The server decides what an edit does.
// The address says what is shown, as in #person?key=3&page=1, so a reload or the Back button keeps the place.

const POLL_MILLISECONDS = 1500;
const TABS = { people: "People", questions: "Questions", figures: "Figures" };

const shown = { version: "", isBusy: false, drawings: 0 }; // `version` is that of the cast on the page
const marks = new Set(); // left by this tab's answers that make no edit, such as Skip

function currentPlace() {
  const [page, query] = location.hash.slice(1).split("?");
  const options = Object.fromEntries(new URLSearchParams(query));
  return { page: Object.hasOwn(PAGES, page) ? page : "people", options };
}

const link = (page, options = {}) => `#${page}?${new URLSearchParams(options)}`;
const personLink = (key) => link("person", { key });

/** Stay on this page, with some of its options changed. */
function changeOptions(changes) {
  const { page, options } = currentPlace();
  history.replaceState(null, "", link(page, { ...options, page: 0, ...changes }));
  return draw().catch(showError);
}

function pager({ page, pages }) {
  if (pages < 2) return null;
  const turn = (to) => () => changeOptions({ page: to }).then(() => scrollTo(0, 0));
  return box("controls pager", [
    make("button", { disabled: page === 0, onclick: turn(page - 1) }, "Previous page"),
    make("p", {}, `Page ${page + 1} of ${pages}`),
    make("button", { disabled: page + 1 === pages, onclick: turn(page + 1) }, "Next page"),
  ]);
}

/** A function that draws one of `faces` as a button, which opens it large. */
function faceOpener(faces) {
  return (face) => {
    const title = `Open the face at ${whereAndWhen(face)}`;
    const onclick = () => openViewer(faces, faces.indexOf(face));
    return make("button", { className: "face", title, ariaLabel: title, onclick }, portrait(face));
  };
}

// Everybody

const searchInput = make("input", { id: "find", type: "search", placeholder: "Find a name", ariaLabel: "Find a name" });
searchInput.oninput = () => changeOptions({ search: searchInput.value });

function linkedCard(person) {
  const href = personLink(person.key);
  const open = faceOpener(person.faces);
  const linked = (face) => make("a", { className: "face", href, tabIndex: -1, ariaHidden: "true" }, portrait(face));
  const drawFace = (face) => (face === person.faces[0] ? linked(face) : open(face));
  const title = `${person.name ? "Rename" : "Name"} ${person.label}`;
  const onclick = () => askWho(`Who is ${person.label}?`, [person.track], "people");
  const drawName = (label) => [
    make("a", { href }, userText(label)),
    make("button", { className: "rename", title, ariaLabel: title, onclick }, "✎"),
  ];
  return personCard(person, { drawFace, drawName });
}

function peoplePage(data, { search = "", only = "" }) {
  if (document.activeElement !== searchInput) searchInput.value = search;
  const list = make("ol", { className: "people" }, data.people.map(linkedCard));
  const filter = menu("Show", "only", only, { "": "Everybody", unnamed: "With no name", unconfirmed: "Not confirmed" });
  const groups = Object.entries(GROUPS).map(([key, [label]]) =>
    make("a", { className: "group", href: personLink(key) }, `${label} (${data[key].toLocaleString("en")})`),
  );
  const whyEmpty = search || only ? "Nobody matches." : "Nobody was identified.";
  const about = "Open a person to check every track. Tick several to merge them.";
  return [
    heading("People", about, groups, filter, searchInput),
    list,
    !data.people.length && make("p", { className: "after" }, whyEmpty),
    pager(data),
    facelessView(data.faceless),
    makeSelectable(list, data.people, "people"),
  ];
}

/** A drop-down list that sets one of the page's options. */
function menu(label, option, value, choices) {
  const entries = Array.isArray(choices) ? choices : Object.entries(choices);
  const options = entries.map(([each, text]) => new Option(text, each, false, each === value));
  const onchange = ({ target }) => changeOptions({ [option]: target.value });
  return make("select", { ariaLabel: label, onchange }, options);
}

// One person, or the tracks of nobody

const GROUPS = {
  unidentified: ["Unidentified", "Faces that were given to nobody."],
  ignored: ["Ignored", "These count as no screen time. Name, move or confirm a track to bring it back."],
};

function personHeading(person) {
  const summary = [`${duration(person.seconds)} · `, certainty(person), ` · ${extent(person)}`];
  const buttons = actionButtons(() => [person.track], "people");
  return make("div", { className: "person", style: colour(person.row) }, [
    portrait(person.faces[0]),
    heading(userText(person.label), summary, buttons),
  ]);
}

function similarView(similar) {
  const choice = (person) => make("a", { href: personLink(person.key) }, personChoice(person));
  return similar.length > 0 && box("similar", make("p", {}, "Looks like"), box("choices", similar.map(choice)));
}

function personPage(data, { key, order = "doubt", episode = "" }) {
  const drawFace = faceOpener(data.faces);
  const tiles = data.faces.map((face) => trackTile(face, { drawFace, withName: false }));
  const list = make("ol", { className: "tracks" }, tiles);
  const episodes = [["", "All episodes"], ...data.episodes.map((id) => [id, id])];
  const menus = [
    (data.episodes.length > 1 || episode) && menu("Episode", "episode", episode, episodes),
    menu("Order", "order", order, { doubt: "Least sure first", length: "Longest first", time: "In order of time" }),
  ];
  const about = "Click a face to see its frame and play it. Tick faces to change many at once.";
  return [
    data.person ? [personHeading(data.person), similarView(data.similar)] : heading(...GROUPS[key]),
    make("section", {}, heading(counted(data.count, "track"), about, menus), list, pager(data)),
    makeSelectable(list, data.faces, "tracks"),
  ];
}

// Questions

/** A person or a track that a question is about. A click on one of its faces shows that moment instead. */
function subjectView({ moment, faces, label, key, tracks }, playKey) {
  let view = momentView(moment, playKey);
  const showMoment = async (face) => {
    const next = momentView(await get(`api/tracks/${face.track}`), playKey);
    view.replaceWith(next);
    view = next;
  };
  const faceButton = (face) => {
    const onclick = () => showMoment(face).catch(showError);
    return make("button", { className: "face", ariaLabel: `Show ${whereAndWhen(face)}`, onclick }, portrait(face));
  };
  const title = key
    ? [make("b", {}, userText(label)), " · ", make("a", { href: personLink(key) }, counted(tracks, "track"))]
    : [make("b", {}, "One track"), " · now ", userText(label)];
  return box("subject", make("p", {}, title), box("sample", faces.map(faceButton)), view);
}

function answerButton(question, answer) {
  const leaveMark = () =>
    whileBusy(() => {
      marks.add(answer.mark);
      return draw();
    });
  const scope = answer.edit?.action === "name" ? "people" : "tracks";
  const typeName = () => askWho(question.title, answer.edit.tracks, scope);
  const onclick = answer.mark ? leaveMark : answer.needsName ? typeName : () => edit(answer.edit);
  const label = answer.person ? personChoice(answer.person) : make("b", {}, userText(answer.label));
  return keyButton(answer.key, label, onclick);
}

function questionsPage({ question, progress }) {
  const meter = make("div", { className: "progress" }, [
    make("p", {}, `${percent(progress)} of face time is named or checked`),
    make("div", { className: "bar", style: `--share: ${progress}; --colour: var(--accent)` }),
  ]);
  if (!question) {
    const askAgain = () => {
      marks.clear();
      whileBusy(draw);
    };
    const again = marks.size > 0 && make("button", { onclick: askAgain }, "Ask the skipped ones again");
    return heading("No questions are left", "Every person and every doubtful track has been seen.", again, meter);
  }
  const subjects = question.subjects.map((subject, index) => subjectView(subject, index ? "o" : " "));
  const answers = question.answers.map((answer) => answerButton(question, answer));
  return [
    heading(question.title, `The answer settles about ${duration(question.seconds)} of screen time.`, meter),
    box(`question ${question.kind}`, box("subjects", subjects), box("choices answers", answers)),
  ];
}

function figuresPage({ problems, people, charts }) {
  return [problemsView(problems), chartViews(people, charts)];
}

// Drawing, and editing

const PAGES = { people: peoplePage, person: personPage, questions: questionsPage, figures: figuresPage };

/** Fetch the data of the page that the address names, and show it. */
async function draw() {
  const { page, options } = currentPlace();
  const drawing = ++shown.drawings;
  document.body.classList.add("loading");
  const answer = page === "questions" ? post("api/questions", { marks: [...marks] }) : get(`api/${page}`, options);
  const data = await answer.finally(() => document.body.classList.remove("loading"));
  if (drawing !== shown.drawings) return; // a later drawing is on its way
  if (data.gone) return location.replace(link("people"));

  shown.version = data.version;
  showTotals(data.totals);
  undoButton.disabled = !data.canUndo;
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.hash === `#${page === "person" ? "people" : page}` ? "page" : null;
  }
  for (const dialog of document.querySelectorAll("dialog")) closeDialog(dialog);
  for (const video of document.querySelectorAll("video")) URL.revokeObjectURL(video.src);
  const wasSearching = document.activeElement === searchInput;
  find("main").replaceChildren(make("section", { id: page }, PAGES[page](data, options)));
  if (wasSearching) searchInput.focus();
}

/** Run `work` unless other work is running, so that a quick second key cannot act on a page not yet seen. */
async function whileBusy(work) {
  if (shown.isBusy) return;
  shown.isBusy = true;
  find("main").ariaBusy = "true";
  await work().catch(showError);
  shown.isBusy = false;
  find("main").ariaBusy = "false";
}

/** Send a change, with the version of the cast that the user was looking at, and show the outcome. */
function change(path, body) {
  return whileBusy(async () => {
    try {
      const { message, key } = await post(path, { ...body, version: shown.version });
      announce(message);
      const isAboutThisPerson = currentPlace().page === "person" && ["name", "merge"].includes(body.action);
      if (isAboutThisPerson) history.replaceState(null, "", personLink(key));
    } finally {
      await draw();
    }
  });
}

const edit = (body) => change("api/edit", body);
const undoButton = keyButton("z", "Undo", () => change("api/undo", {}));

/** Follow the changes that another tab or a command has made. */
async function poll() {
  if (!document.hidden && !shown.isBusy) {
    try {
      const before = shown.version;
      const { version } = await get("api/version");
      if (version !== before && before === shown.version) await whileBusy(draw);
    } catch (error) {
      showError(error);
    }
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

find("nav").append(...Object.entries(TABS).map(([page, title]) => make("a", { href: `#${page}` }, title)), undoButton);
document.body.append(make("div", { id: "status", role: "status" }));
document.body.classList.add("app");
addEventListener("hashchange", () => draw().then(() => scrollTo(0, 0), showError));
await whileBusy(draw);
setTimeout(poll, POLL_MILLISECONDS);
