import { offer } from "./controls.js";
import { byId, changes, chime, h, redraw, scene, tally } from "./dom.js";

const clock = h("p.figure");
const live = h("img", { alt: "What the cameras see" });
const notes = h("input", { type: "text", maxLength: 2000, placeholder: "Notes, if any", ariaLabel: "Notes" });
let timing = null;

export function show(view, before, station) {
  const { phase } = view, entered = before?.phase !== phase;
  if (entered && phase === "judging") notes.value = view.notes;
  if (entered && phase === "judging" && before && view.warning) chime();
  timing = { seconds: view.seconds, limit: view.limit, since: phase === "running" ? performance.now() : null };
  tick();
  if (phase === "goal" && live.complete) live.src = station.url("live", Date.now());
  tally(view.done, view.total, `${view.done} of ${view.total} attempts`);
  const draw = { revealed: result, done: finished }[phase] ?? attempt;
  redraw(byId("main"), { ...view, seconds: null, warning: null }, () => draw(view, station));
  offer(view.buttons, (button) => station.tap(button, button.action === "score" ? { notes: notes.value } : {}));
}

function tick() {
  const seconds = timing?.seconds == null ? null : timing.seconds + (timing.since ? (performance.now() - timing.since) / 1000 : 0);
  clock.replaceChildren(seconds === null ? "–" : seconds.toFixed(1), h("small", timing?.limit ? ` / ${timing.limit} s` : " s"));
  const over = Boolean(timing?.limit && seconds >= timing.limit);
  if (over && timing.since && !clock.classList.contains("over")) chime();
  clock.classList.toggle("over", over);
}
setInterval(() => timing?.since && tick(), 100);

function attempt(view, station) {
  const { phase, start, turn } = view, due = view.scene.filter((item) => item.changed);
  const where = h("p.lead", `Start ${start.number} of ${start.of}` + (turn.of > 1 ? `, attempt ${turn.number} of ${turn.of}` : ""));
  const setting = ["goal", "ready"].includes(phase) && due.length > 0;
  const words = {
    goal: "Arrange the scene as it should end",
    ready: view.goal && turn.number === 1 ? "Now set the scene to its start" : setting ? "Set the scene" : "Reset the same start",
    running: "Running",
    judging: "How did it go?",
  }[phase];
  const aside = {
    goal: live,
    ready: {
      letter: [h("p.lead", "Run policy"), h("p.figure", view.letter)],
      person: h("p.lead", "Your partner starts the policy"),
      runner: view.goal && [h("img", { src: station.url("goal", view.goal), alt: "The goal" }), h("p.quiet", "The goal")],
    }[view.starter],
  }[phase] ?? clock;
  return [
    h("div.split",
      h("div.stack", where, h(setting ? "h2" : "h1", view.homing ? "The arm is going home" : words), setting && changes(due),
        phase === "running" && view.letter && h("p.lead", `Policy ${view.letter}`), phase === "judging" && notes),
      aside && h("div.aside", aside)),
    scene(view.scene.filter((item) => !(setting && item.changed))),
    view.decided && phase !== "running" && h("p.lead", "The trials so far settle the comparison. You may finish now."),
  ];
}

const finished = (view) => h("div.split", h("div.stack", h("h1", "The schedule is done"), h("p.lead", `${view.scored} attempts were scored.`)));

function result(view, station) {
  if (!view.rates.length) return h("h1", "No attempt was scored");
  const row = (rate) => [h("span", rate.name), h("progress", { max: rate.trials, value: rate.successes }), h("span", `${rate.successes} of ${rate.trials}`)];
  const report = station.url("report", view.revision);
  return [
    h("div.rates", view.rates.map(row)),
    h("iframe", { src: report, title: "The report" }),
    h("p.quiet", h("a", { href: report, target: "_blank" }, "Open the report"), `. The trials are in ${view.table}.`),
  ];
}
