// The parts that the app's pages are made of: calls to the server, keys, dialogs and selection.

// The server

const TOKEN = new URLSearchParams(location.search).get("token");
const NO_ANSWER =
  "facemil review does not answer. Start it again and open its new address: all that was saved is kept.";

const address = (path, parameters = {}) => `${path}?${new URLSearchParams({ ...parameters, token: TOKEN })}`;

/** The server's response. If it refuses, an error with its message. */
async function request(path, parameters, options) {
  const response = await fetch(address(path, parameters), options).catch(() => null);
  if (!response) throw new Error(NO_ANSWER);
  if (!response.ok) throw new Error(await response.text());
  return response;
}

const get = async (path, parameters) => (await request(path, parameters)).json();

async function post(path, body) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return (await request(path, {}, options)).json();
}

/** Tell the user what happened, at the foot of the window. */
function announce(message, isError = false) {
  const status = find("#status");
  status.replaceChildren(make("p", { className: isError ? "error" : "" }, userText(message)));
}

// Keys

/** A button that a key also presses. */
function keyButton(key, label, onclick, className = "") {
  const shown = { " ": "Space", Escape: "Esc", ArrowLeft: "←", ArrowRight: "→" }[key] ?? key.toUpperCase();
  const hint = make("kbd", { ariaHidden: "true" }, shown);
  const button = make("button", { type: "button", className, onclick }, hint, label);
  button.dataset.key = key.toLowerCase();
  return button;
}

addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input:not([type=checkbox]), select");
  const pressesControl = event.key === " " && event.target.matches("button, input, summary");
  const isShortcut = event.altKey || ((event.ctrlKey || event.metaKey) && event.key !== "z");
  const isHeld = event.repeat && !event.key.startsWith("Arrow"); // or it would answer unseen questions
  if (isTyping || pressesControl || isShortcut || isHeld) return;

  const scope = [...document.querySelectorAll("dialog")].at(-1) ?? document;
  const buttons = [...scope.querySelectorAll("[data-key]")].filter((each) => !each.closest("[hidden]"));
  // The selection's bar is last on a page, so its keys outrank those of the whole person.
  const button = buttons.findLast((each) => each.dataset.key === event.key.toLowerCase());
  if (button) {
    event.preventDefault();
    button.click();
  }
});

// Dialogs

function openDialog(className, label, ...children) {
  const dialog = make("dialog", { className, ariaLabel: label }, children);
  dialog.onclose = () => dialog.remove();
  dialog.onmousedown = ({ target }) => target === dialog && closeDialog(dialog); // on the backdrop
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

function closeDialog(dialog) {
  dialog.close();
  dialog.remove(); // at once, so that the next key goes to the page
}

/** A person's face, name and screen time, as the label of a choice. */
function personChoice(person) {
  const face = person.faces ? portrait(person.faces[0]) : make("i");
  const about = person.faces ? duration(person.seconds) : person.about;
  return [face, make("b", {}, userText(person.label)), make("small", {}, about)];
}

/** Ask who some tracks are, and then name them or give them to the person chosen.
 *
 * `scope` is "people" to change the whole people that the tracks belong to, and "tracks" for the tracks alone.
 */
function askWho(title, tracks, scope) {
  const input = make("input", { placeholder: "A name, new or known", ariaLabel: "Name", dir: "auto" });
  input.autocomplete = "off";
  const list = box("choices");
  const rename = (name) => edit({ action: scope === "people" ? "name" : "move", tracks, name });
  const merge = (person) => edit({ action: "merge", tracks: [person.track, ...tracks] }); // the first name is kept
  const move = (person) => edit({ action: "move", tracks, other: person.track });
  const join = scope === "people" ? merge : move;
  const choice = (person, onclick) => make("button", { type: "button", onclick }, personChoice(person));

  async function showMatches() {
    const search = input.value.trim();
    const { people, names } = await get("api/matches", { search, track: tracks[0], scope });
    if (search !== input.value.trim()) return; // a later search is on its way
    const isKnown = [...people.map(({ label }) => label), ...names].some((name) => sameText(name, search));
    const newName = search && !isKnown ? [choice({ label: search, about: "New name" }, () => rename(search))] : [];
    list.replaceChildren(
      ...newName,
      ...people.map((person) => choice(person, () => join(person))),
      ...names.map((name) => choice({ label: name, about: "In the dialogue" }, () => rename(name))),
    );
  }

  const save = make("button", { className: "primary" }, "Save");
  const form = make("form", {}, make("h2", {}, title), box("row", input, save), list);
  form.onsubmit = (event) => {
    event.preventDefault();
    if (input.value.trim()) rename(input.value.trim());
  };
  form.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const stops = [input, ...list.children];
    if (step) stops[stops.indexOf(document.activeElement) + step]?.focus();
    if (step) event.preventDefault();
  };
  input.oninput = () => showMatches().catch(showError);
  openDialog("picker", title, form);
  input.oninput();
}

const sameText = (one, other) => one.toLowerCase() === other.toLowerCase();
const showError = (error) => announce(error.message, true);

/** The buttons for what can be done with some tracks, or with their whole people. `chosen()` gives the tracks. */
function actionButtons(chosen, scope) {
  const apply = (action) => () => edit({ action, tracks: chosen() });
  const ask = () => askWho("Who is this?", chosen(), scope);
  if (scope === "people") {
    return [
      keyButton("n", "Name or merge", ask, "primary"),
      keyButton("c", "Confirm", apply("confirm")),
      keyButton("x", "Ignore", apply("ignore"), "danger"),
    ];
  }
  return [
    keyButton("n", "Name or move", ask, "primary"),
    keyButton("p", "New person", apply("split")),
    keyButton("c", "Confirm", apply("confirm track")),
    keyButton("x", "Ignore", apply("ignore track"), "danger"),
  ];
}

// A moment of video

/** The face's box at `time`, as shares of the picture, between the two nearest positions. Null if it is away. */
function boxAt({ times, boxes, face }, time) {
  if (!times.length || time < face.start - 0.02 || time > face.end) return null;
  const next = times.findIndex((each) => each >= time);
  if (next <= 0) return boxes.at(next);
  const weight = (time - times[next - 1]) / (times[next] - times[next - 1]);
  return boxes[next].map((value, side) => weight * value + (1 - weight) * boxes[next - 1][side]);
}

function lineView({ start, speaker, text, own }) {
  const who = speaker && [make("b", {}, userText(speaker)), " "];
  return make("li", { className: own ? "own" : "" }, make("small", {}, clock(start)), " ", who, userText(text));
}

/** The whole frame with the face's box, a button to play that moment, and the lines spoken in it. */
function momentView(moment, playKey = " ") {
  const { face, clip } = moment;
  const outline = box("outline");
  const screen = make("div", { className: "screen", style: `--shape: ${moment.shape}` }, outline);
  const caption = make("p", {}, `${whereAndWhen(face)} · ${trackLength(face)} · track ${face.number}`);
  const playButton = keyButton(playKey, "Play", () => play().catch(showError), "play");
  let video;

  function showBox(time) {
    const sides = boxAt(moment, time);
    outline.hidden = !sides;
    if (!sides) return;
    const [left, top, width, height] = sides.map((share) => `${100 * share}%`);
    Object.assign(outline.style, { left, top, width, height });
  }

  function showPortraitOnly(reason) {
    screen.classList.add("missing");
    screen.replaceChildren(portrait(face), make("p", {}, reason));
    playButton.hidden = true;
  }

  function followVideo(_, { mediaTime }) {
    showBox(clip.start + mediaTime);
    video.requestVideoFrameCallback(followVideo);
  }

  async function play() {
    if (video) return video.paused ? video.play() : video.pause();
    playButton.disabled = true;
    try {
      const file = await (await request(`video/${face.track}.mp4`)).blob();
      if (!screen.isConnected) return;
      video = make("video", { src: URL.createObjectURL(file), controls: true, playsInline: true, autoplay: true });
      video.onended = () => (video.currentTime = moment.time - clip.start); // back to the face
      video.requestVideoFrameCallback(followVideo);
      outline.before(video);
    } finally {
      playButton.disabled = false;
    }
  }

  if (moment.missing) {
    showPortraitOnly(moment.missing);
  } else {
    const source = address(`frame/${face.track}.jpg`);
    const frame = make("img", { src: source, alt: "The whole frame" });
    frame.onerror = () => showPortraitOnly("This frame could not be read from the video.");
    screen.prepend(frame);
    showBox(moment.time);
  }
  const lines = make("ul", { className: "lines" }, moment.lines.map(lineView));
  return box("moment", screen, box("caption", playButton, caption), lines);
}

/** Show one of `faces` large, with what can be done to it. The arrow keys go through the others. */
function openViewer(faces, index) {
  const body = box("body");
  const dialog = openDialog("viewer", "A face track", body);

  async function show(wanted) {
    index = (wanted + faces.length) % faces.length;
    const { track } = faces[index];
    const moment = await get(`api/tracks/${track}`);
    if (track !== faces[index].track) return; // the user has moved on
    const { label, identified } = moment.face;
    const step = (by) => () => show(index + by).catch(showError);
    const title = heading(userText(label), identified && certainty(moment.face), [
      faces.length > 1 && [keyButton("ArrowLeft", "Previous", step(-1)), keyButton("ArrowRight", "Next", step(1))],
      keyButton("Escape", "Close", () => closeDialog(dialog)),
    ]);
    body.replaceChildren(title, momentView(moment), box("controls", actionButtons(() => [track], "tracks")));
  }
  show(index).catch(showError);
}

// Selection

/** Put a checkbox on each of the list's children, and return a bar of actions for those that are checked.
 *
 * `items` has a face or a person for each child. Shift and click selects a range.
 */
function makeSelectable(list, items, scope) {
  const count = make("b");
  const chosen = () => items.filter((_, index) => checkboxes[index].checked).map(({ track }) => track);
  const mergeButton = keyButton("m", "Merge these", () => edit({ action: "merge", tracks: chosen() }));
  const setAll = (checked) => () => {
    for (const checkbox of checkboxes) checkbox.checked = checked;
    update();
  };
  const bar = make("aside", { id: "selection", ariaLabel: "Selection", hidden: true }, [
    count,
    scope === "people" && mergeButton,
    actionButtons(chosen, scope),
    keyButton("a", "All on this page", setAll(true)),
    keyButton("Escape", "Clear", setAll(false)),
  ]);

  function update() {
    const number = chosen().length;
    count.textContent = scope === "people" ? counted(number, "person", "people") : counted(number, "track");
    bar.hidden = number === 0;
    mergeButton.hidden = number < 2;
  }

  let previous = 0;
  function onToggle(index, withShift) {
    const range = checkboxes.slice(Math.min(previous, index), Math.max(previous, index) + 1);
    if (withShift) for (const checkbox of range) checkbox.checked = checkboxes[index].checked;
    previous = index;
    update();
  }

  const checkboxes = [...list.children].map((child, index) => {
    const what = scope === "people" ? items[index].label : whereAndWhen(items[index]);
    const checkbox = make("input", { type: "checkbox", ariaLabel: `Select ${what}` });
    checkbox.onclick = (event) => onToggle(index, event.shiftKey);
    // Once something is selected, a click anywhere on an item selects it, and opens nothing.
    const onClick = (event) => {
      if (bar.hidden || event.target === checkbox) return;
      event.preventDefault();
      event.stopPropagation();
      checkbox.checked = !checkbox.checked;
      onToggle(index, event.shiftKey);
    };
    child.addEventListener("click", onClick, { capture: true });
    child.append(checkbox);
    return checkbox;
  });
  list.classList.add("selectable");
  return bar;
}
