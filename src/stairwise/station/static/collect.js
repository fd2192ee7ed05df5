import { offer } from "./controls.js";
import { byId, changes, chime, h, redraw, scene, tally } from "./dom.js";

const MOST_PIPS = 50;

/** The changes that the operator must see now, with the words that lead up to them. */
function instruction({ setup, following, waiting, done }) {
  if (!setup) return null;
  const due = setup.scene.filter((item) => item.changed);
  // LeRobot saves an episode only after the reset, and then starts the next at once. So the change comes one early.
  if (following && !waiting && setup.demos - setup.done === 1 && setup.then.length) {
    return { words: "After this one, in the reset, change", items: setup.then, early: true };
  }
  if (!due.length) return null;
  return { words: !done ? "Set the scene" : following ? "The scene should now have" : "Change", items: due };
}

export function show(view, before, station) {
  const { setup } = view, now = instruction(view), earlier = before && instruction(before);
  if (before && now && JSON.stringify(now.items) !== JSON.stringify(earlier?.items)) chime();
  tally(view.done, view.total, `${view.done} of ${view.total} demonstrations`);
  redraw(byId("main"), [setup, view.messages, view.done], () => [
    setup ? underWay(view, now) : h("div.split", h("div.stack", h("h1", "The plan is done"), h("p.lead", `${view.done} demonstrations count.`))),
    now?.early && h("p.quiet", "Until then:"),
    setup && scene(now && !now.early ? setup.scene.filter((item) => !item.changed) : setup.scene),
    setup?.reason && h("p.quiet", `Why: ${setup.reason}`),
    view.messages.map((message) => h("p.quiet", message)),
  ]);
  offer(view.buttons, station.tap);
}

function underWay({ setup, following }, now) {
  const then = setup.then.map((item) => `${item.factor.replaceAll("_", " ")} to ${item.value}`).join(", ");
  const pips = Array.from({ length: setup.demos > MOST_PIPS ? 0 : setup.demos }, (_, n) => h(n < setup.done ? "i.on" : "i"));
  return h("div.split",
    h("div.stack", now ? [h("h2", now.words), changes(now.items)]
      : [h("h1", `Record ${setup.demos - setup.done} more`), h("p.lead", then ? `Then change ${then}` : "Nothing to change")]),
    h("div.aside",
      h("p.lead", `Setup ${setup.number} of ${setup.of}`),
      h("p.figure", `${setup.done}`, h("small", ` / ${setup.demos}`)),
      h("div.pips", pips),
      following && h("p.quiet", "saved by lerobot-record")));
}
