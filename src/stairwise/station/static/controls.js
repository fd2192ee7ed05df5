// The buttons at the foot of the page, by touch, by key, and by a single pedal.
//
// lerobot-record hears the keyboard whichever window is in front. It acts on the arrows, Esc, N, R and Q, and its
// keyboard teleoperators on Shift, Ctrl, W, A, S, D, X, Y, Z, + and -. None of those is used here.

import { byId, h, redraw } from "./dom.js";

const PEDAL = [" ", "Enter", "PageDown", "b"];
const SAME = { PageUp: "Backspace" };
const HOLD_MS = 700;
const BOUNCE_MS = 300;
const AFTER_STOP_MS = 900;

let buttons = [], act, extraKeys = {};
let chosen = -1, confirming = null, holding = null, pressedAt = -Infinity, settling = null;

const named = (key) => SAME[key] ?? (key.length === 1 ? key.toLowerCase() : key);
const stopAt = () => buttons.findIndex((button) => button.tone === "stop");
const usual = () => buttons.findIndex((button) => button.tone !== "minor");

/** Show buttons, each like page.py's Button. `keys` are further shortcuts, as functions by key. */
export function offer(offered, action, keys = {}) {
  if (JSON.stringify(offered) !== JSON.stringify(buttons)) {
    if (stopAt() >= 0) settle();
    buttons = offered;
    [chosen, confirming] = [usual(), null];
    if (holding) holding.spent = true; // Its release was meant for a button that is gone.
  }
  [act, extraKeys] = [action, keys];
  draw();
}

function draw() {
  const element = (button, place) => {
    const classes = [button.tone, place === chosen ? "pedal" : "", place === confirming ? "confirming" : ""];
    const keys = [place === chosen && "Space", button.key].filter(Boolean).map((key) => h("kbd", key));
    const onclick = (event) => { event.currentTarget.blur(); press(place); };
    const label = place === confirming ? button.confirm : button.label;
    return h(`button.${classes.join(".")}`, { onclick, name: button.action, value: button.value ?? 0 }, label, h("small", keys));
  };
  redraw(byId("buttons"), [buttons, chosen, confirming], () => {
    const all = buttons.map(element), minor = (one) => one.classList.contains("minor");
    return [all.filter((one) => !minor(one)), all.filter(minor)].filter((row) => row.length).map((row) => h("div", row));
  });
}

/** What takes Stop's place may move the robot, so it works only once the presses meant for Stop have died down. */
function settle() {
  clearTimeout(settling);
  document.body.classList.add("settling");
  settling = setTimeout(() => {
    settling = null;
    document.body.classList.remove("settling");
  }, AFTER_STOP_MS);
}

function press(place) {
  const button = buttons[place];
  if (!button) return;
  if (button.tone !== "stop" && settling) return settle();
  // A pedal that bounces, or a finger that lands twice, must not also press what comes next.
  if (button.tone !== "stop" && performance.now() - pressedAt < BOUNCE_MS) return;
  pressedAt = performance.now();
  const asking = button.confirm && confirming !== place;
  [chosen, confirming] = asking ? [place, place] : [usual(), null];
  draw();
  if (!asking) act(button);
}

function release() {
  clearInterval(holding?.timer);
  holding = null;
}

addEventListener("keydown", (event) => {
  const key = named(event.key), target = event.target;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.matches("input[type=text]")) return void (key === "Enter" && target.blur());
  const stop = stopAt();
  // Someone who has tabbed to a link or a button means that one.
  if (stop < 0 && target.matches("a, button") && (key === " " || key === "Enter")) return;
  const place = buttons.findIndex((button) => button.key && named(button.key) === key);
  if (!PEDAL.includes(key) && place < 0 && !extraKeys[key]) return;
  event.preventDefault();
  if (extraKeys[key]) return extraKeys[key](event);
  if (event.repeat || holding) return;
  if (!PEDAL.includes(key)) return press(place);
  if (stop >= 0) return press(stop);
  if (settling) settle();
  // A tap presses the outlined button. Holding the pedal moves the outline on.
  const move = () => {
    [holding.spent, chosen, confirming] = [true, (chosen + 1) % buttons.length, null];
    draw();
  };
  holding = { key, spent: Boolean(settling), timer: setInterval(move, HOLD_MS) };
});

addEventListener("keyup", (event) => {
  if (holding?.key !== named(event.key)) return;
  const { spent } = holding;
  release();
  if (!spent) press(chosen);
});

addEventListener("blur", release);
