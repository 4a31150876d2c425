// What stands in for content, or says how it stands.
import { fill, h } from "../lib/dom.js";

export const loading = () => h("p.loading", { role: "status" }, "Loading…");

export const empty = (text, ...more) => h("div.empty", {}, h("p", {}, text), more);

/** A notice's tone, like a badge's, is good, bad, warn, info or plain. */
export const notice = (tone, title, text, ...more) => h(`div.notice.${tone}`, {}, h("strong", {}, title), text && h("p", {}, text), more);

export const failure = (error, retry) =>
  h("div.notice.bad", { role: "alert" }, h("p", {}, error.message), retry && h("button", { type: "button", onclick: retry }, "Try again"));

export const withheld = (what) => notice("plain", "Withheld", `Your roles do not show ${what}.`);

export const badge = (tone, text) => h(`span.badge.${tone}`, {}, text);

export const hasEnded = (run) => ["done", "failed", "cancelled"].includes(run.status);

/** isRenewed is true of a run, or its row in a list, that is done only because it goes on as another. */
export const isRenewed = (run) => Boolean(run.next) || run.code === "renewed";

/** status is never green for a run whose outcome may be negative, which the index of runs does not say. */
export function status(run, outcomeKnown) {
  if (isRenewed(run)) return badge("info", "renewed");
  const done = !outcomeKnown ? "plain" : run.negative ? "bad" : "good";
  const tone = { running: "info", waiting: "warn", parked: "bad", failed: "bad", cancelled: "plain", done }[run.status];
  return badge(tone, outcomeKnown && run.outcome ? `done: ${run.outcome}` : run.status);
}

/** later fills a node with what load resolves to, or with its error and a way to try again. */
export function later(load, node = h("div")) {
  fill(node, loading());
  load().then((content) => fill(node, content), (error) => fill(node, failure(error, () => later(load, node))));
  return node;
}

let toastTimer;

/** toast says briefly that something was done, to screen readers too. */
export function toast(...content) {
  const node = fill(document.getElementById("toast"), h("p", {}, content));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(node), 6000);
}
