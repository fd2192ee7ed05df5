// Building the page. Text only ever becomes text nodes, so no name can turn into markup.

export const byId = (id) => document.getElementById(id);

/** An element from "tag.class.class", then children and, in any plain object, properties. */
export function h(kind, ...parts) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const part of parts.flat(2)) {
    if (part instanceof Node || (typeof part === "string" && part)) element.append(part);
    else if (part && typeof part === "object") Object.assign(element, part);
  }
  return element;
}

const drawn = new WeakMap();

/** Rebuild an element's children only if `content` has changed, so that polling disturbs no touch or typing. */
export function redraw(element, content, build) {
  const text = JSON.stringify(content);
  if (drawn.get(element) === text) return false;
  drawn.set(element, text);
  element.replaceChildren(...h("div", build()).childNodes);
  return true;
}

export function banner(id, text) {
  byId(id).hidden = !text;
  if (byId(id).textContent !== (text || "")) byId(id).textContent = text || "";
}

export function tally(done, total, words) {
  byId("tally").textContent = words;
  byId("progress").value = total ? done / total : 0;
}

const entries = (items) => items.map((item) => h("div", h("dt", item.factor.replaceAll("_", " ")), h("dd", item.value)));

/** What to change, in large type. */
export function changes(items) {
  const many = items.length > 2 || items.some((item) => item.value.length > (items.length > 1 ? 8 : 18));
  return h(`dl.changes.${many ? "many" : ""}`, entries(items));
}

/** What stays as it is. */
export const scene = (items) => items.length > 0 && h("dl.scene", entries(items));

/** Shrink the factors until all are in sight, since nobody can scroll with a pedal. */
export function fit(main) {
  for (let percent = 100; percent >= 50; percent -= 10) {
    main.style.setProperty("--fit", percent / 100);
    if (main.scrollHeight <= main.clientHeight) return;
  }
}

let sound;

/** For an operator whose eyes are on the robot. Browsers allow it once the page has been touched. */
export function chime() {
  if (!navigator.userActivation?.hasBeenActive) return;
  sound ??= new AudioContext();
  const tone = new OscillatorNode(sound, { frequency: 660 });
  tone.frequency.setValueAtTime(880, sound.currentTime + 0.15);
  tone.connect(new GainNode(sound, { gain: 0.15 })).connect(sound.destination);
  tone.start();
  tone.stop(sound.currentTime + 0.3);
}
