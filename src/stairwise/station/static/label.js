import { offer } from "./controls.js";
import { byId, h, redraw, tally } from "./dom.js";

export const pollMs = 1500;

const STATES = {
  unlabelled: "Tap the object, or drag a box round it.",
  clicked: "Its clicks have not been followed yet.",
  doubtful: "Its boxes are in doubt:",
  labelled: "It has boxes, and nothing is in doubt.",
  approved: "You approved its boxes.",
};
const AIM = { i: [0, -1], j: [-1, 0], k: [0, 1], l: [1, 0] };
const PLAY_MS = 100, DRAG = 0.03;

const image = h("img", { alt: "The frame", draggable: false }), mask = h("img", { alt: "", id: "mask", hidden: true });
const marks = h("div"), picture = h("div.picture", image, mask, marks);
const slider = h("input", { type: "range", min: 0, ariaLabel: "Frame" }), spans = h("div"), counter = h("span", { id: "frame" });
const play = h("button", { onclick: () => setPlaying(!playing) }, "Play");
const nameField = h("input", { type: "text", maxLength: 200, placeholder: "The object's name", ariaLabel: "The object's name" });
const about = h("div"), names = h("div.row"), status = h("p.quiet", { role: "status" }), list = h("div.row");
const step = (by, sign) => h("button", { onclick: () => seek(frame + by), ariaLabel: `${by > 0 ? "Next" : "Previous"} frame` }, sign);
const layout = h("div.labelling",
  h("div.stack", h("div.stage", picture), h("div.row", play, step(-1, "‹"), h("div.timeline", spans, slider), step(1, "›"), counter)),
  h("div.panel", about, nameField, names, status, list));

let station, view, frame = 0, playing = false, aim = null, drag = null;
let maskWanted = "", maskLoaded = "", maskBusy = false;

const percent = (share) => `${100 * share}%`;
const inUnit = (share) => Math.min(Math.max(share, 0), 1);
const spelling = (name) => name.trim().split(/\s+/).join(" ").toLowerCase() || "object";
const place = () => ({ episode: view.episode.number, camera: view.episode.camera, frame, object: nameField.value });
const ownClick = () => view.episode.prompts.find((p) => p.frame === frame && spelling(p.object) === spelling(nameField.value));

export function open(link) {
  station = link;
  station.place = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  // A button that kept the focus would take the pedal's next press.
  layout.onclick = (event) => event.detail && event.target.closest("button")?.blur();
}

export function show(next, before) {
  view = next;
  const { episode } = view;
  redraw(byId("main"), Boolean(episode), () => episode && layout);
  if (!episode) return offer([]);
  if (before?.episode?.number !== episode.number) {
    frame = episode.unsure[0]?.[0] ?? episode.prompts[0]?.frame ?? 0;
    nameField.value = episode.target || episode.prompts[0]?.object || nameField.value || view.objects[0] || "";
    setPlaying(false);
  }
  station.place = { episode: episode.number, camera: episode.camera };
  history.replaceState(null, "", `#${new URLSearchParams(station.place)}`);
  tally(view.good, view.total, `${view.good} of ${view.total} labelled, ${view.doubtful} in doubt`);
  const choice = (kind, text, pressed, onclick, title = "") => h(`button.${kind}`, { onclick, title, ariaPressed: pressed }, text);
  redraw(about, [episode.number, episode.title, episode.state, episode.doubts, episode.camera, episode.target], () => [
    h("h2", episode.title || `Episode ${episode.number}`),
    view.has_targets && h("p", `Target: ${episode.target || "unknown"}`),
    h("p", STATES[episode.state]),
    episode.state === "doubtful" && h("ul", episode.doubts.map((doubt) => h("li", doubt))),
    Object.keys(episode.cameras).length > 1 && h("div.row", Object.entries(episode.cameras).map(
      ([camera, name]) => choice("", name, camera === episode.camera, () => go({ ...station.place, camera })))),
  ]);
  redraw(names, view.objects, () => view.objects.map((name) => choice("", name, null, () => { nameField.value = name; draw(); })));
  redraw(list, [view.episodes, episode.number], () => view.episodes.map(
    ({ number, state }) => choice(state, `${number}`, number === episode.number, () => goTo(number), state)));
  redraw(spans, [episode.unsure, episode.prompts, episode.frames], () => [
    episode.unsure.map(([first, last]) => span("i", first, last)),
    episode.prompts.map((prompt) => span("i.clicked", prompt.frame, prompt.frame)),
  ]);
  slider.max = episode.frames - 1;
  draw();
}

function span(kind, first, last) {
  const element = h(kind), { frames } = view.episode;
  Object.assign(element.style, { left: percent(first / frames), width: percent((last + 1 - first) / frames) });
  return element;
}

function go(where) {
  station.place = where;
  station.refresh();
}

const goTo = (episode) => go({ ...station.place, episode });

function seek(number) {
  frame = Math.min(Math.max(number, 0), view.episode.frames - 1);
  draw();
}

function setPlaying(on) {
  playing = on;
  play.textContent = on ? "Pause" : "Play";
  if (on) seek(frame + 1 < view.episode.frames ? frame + 1 : 0);
}

/** One frame is fetched at a time, so that dragging the slider queues nothing up. */
function loadFrame() {
  const wanted = station.url("frame", view.episode.version, { ...place(), object: "" });
  const differs = image.getAttribute("src") !== wanted;
  if (differs && image.complete) image.src = wanted;
  return differs;
}

image.onload = () => {
  picture.style.setProperty("--shape", image.naturalWidth / image.naturalHeight);
  if (loadFrame() || !playing) return;
  const stride = Math.ceil(view.episode.frames / 100);
  setTimeout(() => playing && (frame + 1 < view.episode.frames ? seek(frame + stride) : setPlaying(false)), PLAY_MS);
};
image.onerror = () => loadFrame() || station.notify(`Frame ${frame} cannot be read.`);

async function loadMask() {
  if (maskBusy || !maskWanted || maskWanted === maskLoaded) return;
  const url = maskWanted;
  maskBusy = true;
  const response = await fetch(url).catch(() => null);
  maskBusy = false;
  if (!response) return; // The next view tries again.
  URL.revokeObjectURL(mask.src);
  if (response.ok) mask.src = URL.createObjectURL(await response.blob());
  else mask.removeAttribute("src");
  if (response.status === 400) station.notify((await response.json()).detail);
  maskLoaded = url;
  draw();
}

function mark(kind, [left, top, right, bottom]) {
  const element = h(`div.mark.${kind}.${right === undefined ? "point" : ""}`);
  Object.assign(element.style, { left: percent(left), top: percent(top) });
  if (right !== undefined) Object.assign(element.style, { width: percent(right - left), height: percent(bottom - top) });
  return element;
}

function draw() {
  const { episode } = view, own = ownClick(), here = episode.prompts.filter((p) => p.frame === frame && (p.box || p.point));
  slider.value = frame;
  counter.textContent = `${frame} / ${episode.frames - 1}`;
  loadFrame();
  maskWanted = here.includes(own) ? station.url("mask", own.version, { ...place(), object: own.object }) : "";
  mask.hidden = !maskWanted || maskWanted !== maskLoaded || !mask.src;
  loadMask();
  redraw(marks, [here, aim, drag], () => [here.map((p) => mark("", p.box ?? p.point)), aim && mark("aim", aim), drag && mark("aim", corners())]);
  status.textContent = view.job ? `Labelling: ${view.job}` : maskWanted && maskWanted !== maskLoaded ? "Saved. Finding its outline…"
    : own && !maskWanted ? "Marked as out of view from this frame on." : "";
  offer(buttons(own), act, keys);
}

function buttons(own) {
  const { state, target, has_boxes } = view.episode, button = (action, label, key, tone = "minor") => ({ action, label, key, tone });
  const onward = view.next_doubtful === null ? "Next episode" : "Next in doubt";
  const approvable = ["doubtful", "labelled"].includes(state);
  const first = approvable && has_boxes ? button("approve", "Looks right", "", "go")
    : state === "clicked" && !view.job ? button("track", "Follow the clicks", "", "go") : button("onward", onward, "", "plain");
  return [
    first,
    first.action !== "onward" && button("onward", onward, "M"),
    approvable && !has_boxes && button("approve", "Nothing to box", "G"),
    own ? button("unclick", "Remove the click", "Backspace") : state === "approved" && button("unapprove", "Take back approval", "Backspace"),
    !own && button("click", "Out of view from here", "O"),
    view.has_targets && nameField.value.trim() && spelling(nameField.value) !== spelling(target) && button("name", "Make it the target", "T"),
    view.job ? button("cancel", "Stop labelling", "C") : view.can_spread && { ...button("spread", "Label all episodes", "E"), confirm: "It takes minutes. Go on?" },
  ].filter(Boolean);
}

async function act(button, where = []) {
  const onward = view.next_doubtful ?? view.next;
  if (button.action === "onward") return goTo(onward);
  if ((await station.tap(button, { place: place(), where })) && button.action === "approve") goTo(onward);
}

const moveAim = ([x, y]) => (event) => {
  const by = event.repeat ? 0.02 : 0.01;
  aim = aim ? [inUnit(aim[0] + x * by), inUnit(aim[1] + y * by)] : [0.5, 0.5];
  draw();
};

const keys = {
  ...Object.fromEntries(Object.entries(AIM).map(([key, direction]) => [key, moveAim(direction)])),
  p: (event) => aim && !event.repeat && act({ action: "click" }, aim),
  ",": () => seek(frame - 1),
  ".": () => seek(frame + 1),
  "[": () => goTo(view.previous),
  "]": () => goTo(view.next),
  u: () => seek((view.episode.unsure.find(([first]) => first > frame) ?? view.episode.unsure[0] ?? [frame])[0]),
  v: (event) => event.repeat || setPlaying(!playing),
};

function pointer(event) {
  const { left, top, width, height } = picture.getBoundingClientRect();
  return [inUnit((event.clientX - left) / width), inUnit((event.clientY - top) / height)];
}

/** A point, or a box if the pointer has moved far enough. */
function corners() {
  const [[x0, y0], [x1, y1]] = drag;
  const isBox = Math.abs(x1 - x0) > DRAG && Math.abs(y1 - y0) > DRAG;
  return isBox ? [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)] : [x0, y0];
}

picture.onpointerdown = (event) => {
  // While a frame is still loading, the one on show is not the one that the click would be stored for.
  if (playing || loadFrame() || !image.complete) return setPlaying(false);
  if (event.button) return;
  picture.setPointerCapture(event.pointerId);
  [aim, drag] = [null, [pointer(event), pointer(event)]];
};
picture.onpointermove = (event) => {
  if (!drag) return;
  drag[1] = pointer(event);
  draw();
};
picture.onpointerup = picture.onpointercancel = (event) => {
  if (drag && event.type === "pointerup") act({ action: "click" }, corners());
  drag = null;
  draw();
};
slider.oninput = () => seek(slider.valueAsNumber);
nameField.oninput = draw;
