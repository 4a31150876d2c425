// The router. A page is a function of {id, query, me, signal} that resolves to its
// nodes. Its signal aborts when the reader leaves it.
import { get } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { poll } from "./lib/live.js";
import { chatPage, chatsPage } from "./pages/chat.js";
import { flowPage, flowsPage } from "./pages/flows.js";
import { inboxPage } from "./pages/inbox.js";
import { runPage } from "./pages/run.js";
import { runsPage } from "./pages/runs.js";
import { usagePage } from "./pages/usage.js";
import { empty, failure, loading, notice } from "./parts/states.js";

const sections = { runs: [runsPage, runPage], inbox: [inboxPage], flows: [flowsPage, flowPage], chat: [chatsPage, chatPage], usage: [usagePage] };
const main = document.getElementById("main");
const missing = () => [h("h1", {}, "No such page"), empty("This address is not a page of the console.", h("a", { href: "#/runs" }, "See the runs"))];
const troubles = { not_found: "Not found", forbidden: "Your roles do not allow this", damaged: "This run's journal is damaged" };
let leave, me;

async function show() {
  const first = !leave;
  leave?.abort();
  const { signal } = (leave = new AbortController());
  const url = new URL(location.origin + location.hash.replace(/^#?\/*/, "/"));
  const [, name, id] = url.pathname.split("/");
  const section = name || "runs";
  for (const link of document.querySelectorAll(".bar nav a")) link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  main.replaceChildren(loading());
  let nodes;
  try {
    me ??= await signedIn();
    const page = sections[section]?.[id ? 1 : 0] ?? missing;
    nodes = await page({ id: id && decodeURIComponent(id), query: url.searchParams, me, signal });
  } catch (error) {
    nodes = [h("h1", {}, troubles[error.code] ?? "This page cannot be shown"), failure(error, show)];
  }
  if (signal.aborted) return;
  main.replaceChildren(...nodes);
  document.title = `${main.querySelector("h1").textContent} · Reins`;
  scrollTo(0, 0);
  if (!first) main.focus({ preventScroll: true });
}

async function signedIn() {
  const who = await get("/me");
  Object.assign(document.getElementById("me"), { textContent: who.tenant ? `${who.name} · ${who.tenant}` : who.name, title: `Roles: ${who.roles.join(", ") || "none"}` });
  if (who.may.includes("view")) {
    const count = poll(countWaiting, 15_000);
    addEventListener("reins:changed", count);
    count();
  }
  return who;
}

async function countWaiting() {
  const [inbox, parked] = await Promise.all([get("/requests", { limit: 20 }), get("/runs", { status: "parked", limit: 20 })]);
  const count = inbox.requests.length + parked.runs.length;
  Object.assign(document.getElementById("waiting"), { textContent: count + (inbox.next || parked.next ? "+" : ""), hidden: !count });
}

document.getElementById("skip").addEventListener("click", (event) => {
  event.preventDefault(); // the hash is the route
  main.focus();
});

if (JSON.rawJSON) {
  addEventListener("hashchange", show);
  show();
} else {
  main.replaceChildren(notice("bad", "This browser is too old", "It cannot read large numbers in JSON exactly. Update it to use the console."));
}
