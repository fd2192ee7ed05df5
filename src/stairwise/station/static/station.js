// The link to the server. The server holds all state; a page shows its latest view and nothing that is not on disk.

import { banner, byId, fit, h, redraw } from "./dom.js";

const POLL_MS = 500, PATIENCE_MS = 8000;
const name = location.pathname.slice(1), address = `/api/${name}`, unsent = `unsent-${name}`;
const page = await import(`./${name}.js`);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

let view = null, sending = 0, asked = 0, shown = 0, noticeTimer;

const station = {
  /** The part of a page's data that it wants, as in page.py's Place. */
  place: {},
  url: (file, version, place = {}) => `${address}/${file}/${version}?${new URLSearchParams(place)}`,
  refresh: () => ask(`${address}?${new URLSearchParams(station.place)}`),
  notify,
  tap,
};

function notify(text) {
  banner("notice", text);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => banner("notice", ""), 10000);
}

/** The response's status, or 0 if the server did not answer. */
async function ask(url, options = {}) {
  const turn = ++asked;
  let response, body;
  try {
    response = await fetch(url, { ...options, signal: AbortSignal.timeout(PATIENCE_MS) });
    body = response.headers.get("content-type") === "application/json" ? await response.json() : { detail: await response.text() };
  } catch {
    banner("link", sending ? "No answer from the station. Your last tap is not saved yet, and will be sent again."
      : "No answer from the station. Every tap so far is saved.");
    return 0;
  }
  banner("link", "");
  if (body.detail || body.notice) notify(body.detail || body.notice);
  // An answer that was overtaken by a later one is out of date.
  if (body.pages && turn > shown) {
    shown = turn;
    show(body);
  }
  return response.status;
}

function show(next) {
  const before = view;
  view = next;
  const link = (other) => h("a", { href: `/${other}`, ariaCurrent: other === name ? "page" : null }, other);
  redraw(byId("pages"), view.pages, () => view.pages.map(link));
  byId("task").textContent = view.task ?? view.episode?.task ?? "";
  banner("warning", view.warning);
  page.show(view, before, station);
  fit(byId("main"));
}

/** Whether the tap was stored. Only Stop may overtake a tap that is on its way. */
async function tap(button, details = {}) {
  if (sending && button.tone !== "stop") return false;
  const id = crypto.getRandomValues(new Uint32Array(3)).join("-");
  const message = { id, action: button.action, value: button.value ?? 0, revision: view.revision ?? 0, place: station.place, ...details };
  banner("notice", "");
  return deliver({ message, at: Date.now(), retry: button.retry ?? true });
}

async function deliver({ message, at, retry }) {
  document.body.classList.toggle("waiting", ++sending > 0);
  if (retry) sessionStorage.setItem(unsent, JSON.stringify({ message, at, retry }));
  let status;
  for (;;) {
    const body = JSON.stringify({ ...message, late: Math.max(Date.now() - at, 0) / 1000 });
    status = await ask(address, { method: "POST", headers: { "Content-Type": "application/json" }, body });
    if (status || !retry) break;
    await pause(POLL_MS);
  }
  if (!status) notify("That tap got no answer. It is not sent again, since the robot might then move unexpectedly.");
  sessionStorage.removeItem(unsent);
  document.body.classList.toggle("waiting", --sending > 0);
  return status === 200;
}

const stayAwake = () => navigator.wakeLock?.request().catch(() => {});
document.addEventListener("visibilitychange", stayAwake);
stayAwake();
document.body.dataset.page = name;
page.open?.(station);
if (sessionStorage.getItem(unsent)) await deliver(JSON.parse(sessionStorage.getItem(unsent)));

(async () => {
  for (;;) {
    if (!sending) await station.refresh().catch(reportError);
    await pause(page.pollMs ?? POLL_MS);
  }
})();
