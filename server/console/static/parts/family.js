// What a run waits for beside its requests, and the runs that it is related to.
import { get, path } from "../lib/api.js";
import { card, disclosure, h, pairs, slot, sync } from "../lib/dom.js";
import { instant, plural, relative } from "../lib/format.js";
import { poll } from "../lib/live.js";
import { requestCard, updateRequest } from "./request.js";
import { badge, status } from "./states.js";
import { text } from "./value.js";

const mostShown = 10;
const runLink = (id, label = id) => h("a", { href: path`#/runs/${id}` }, label);

/** relatives links a run's parent, and its neighbours in a series. */
export function relatives(run) {
  const named = [["Parent run", run.parent], ["First run", run.first !== run.previous && run.first], ["Previous run", run.previous], ["Next run", run.next]];
  return h("span", {}, named.filter(([, id]) => id).map(([label, id]) => [" · ", runLink(id, label)]));
}

/** shellWord quotes a key, which comes from a run's input, for the line that a person will paste. */
const shellWord = (word) => (/^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

function waitCard(wait) {
  const line = `reins send ${wait.key.startsWith("-") ? "-- " : ""}${wait.event} ${wait.key ? shellWord(wait.key) : "KEY"} FILE`;
  return h("article.card.request", { "aria-label": `Waiting for the event ${wait.event}` },
    h("header", {},
      h("div", {}, h("h2", {}, wait.address), h("p.soft", {}, `Waiting for the event ${wait.event} from the role ${wait.role || "sender"}, since `, relative(wait.opened))),
      badge("warn", ["due ", relative(wait.deadline)])),
    h("div.stack", {},
      pairs([["Key", wait.key ? text(wait.key) : h("span.soft", {}, "withheld")], ["Expires", instant(wait.deadline)], ["To send it", text(line, "code")]]),
      wait.schema && disclosure("The payload's schema", () => text(JSON.stringify(wait.schema, null, 2), "code"))));
}

function childNote(child) {
  if (child.requests.length) return `waits at ${child.requests[0].address}`;
  if (child.waits) return `waits for the event ${child.waits[0].event}`;
  return child.children ? `waits for ${plural(child.children.length, "child run")}` : child.error?.code;
}

function childrenCard(children, total) {
  return card(`Waiting for ${plural(total, "child run")}`,
    pairs(children.map((child) => [child.flow, [runLink(child.run), " ", status(child, true), " ", h("span.soft", {}, childNote(child))]])),
    total > children.length && h("p.soft", {}, `And ${total - children.length} more. `, h("a", { href: "#/inbox" }, "The inbox has their requests.")));
}

/** awaitedView shows the events and children that a run waits for, with the requests of those children. */
export function awaitedView(me, signal) {
  const [waits, moreWaits, children, requests] = ["div.stack", "div", "div", "div.stack"].map((tag) => h(tag));
  const described = new Map(); // with may_decide and withheld, which a run does not give
  let ids = [];

  async function showChildren() {
    const asked = ids, runs = await Promise.all(asked.slice(0, mostShown).map((id) => get(path`/runs/${id}`, {}, signal)));
    const pending = runs.flatMap((child) => child.requests).slice(0, mostShown);
    for (const { id } of pending) described.set(id, described.get(id) ?? await get(path`/requests/${id}`, {}, signal));
    if (asked !== ids) return;
    slot(children, runs.length && `${ids.length} ${runs.map((child) => `${child.run}:${child.events}`)}`, () => childrenCard(runs, ids.length));
    sync(requests, pending, (p) => p.id, (p) => requestCard(described.get(p.id), true), (node, p) => updateRequest(node, { ...described.get(p.id), approvals: p.approvals }, me));
  }
  poll(showChildren, 5000, signal); // What happens to a child is not among its parent's events.

  function show(run) {
    const open = run.waits ?? [];
    sync(waits, open.slice(0, mostShown), (wait) => `${wait.address} ${wait.opened}`, waitCard);
    slot(moreWaits, Math.max(open.length - mostShown, 0), (left) => h("p.soft", {}, `It waits for ${plural(left, "more event")}.`));
    ids = run.children ?? [];
    return showChildren();
  }
  return { nodes: [waits, moreWaits, children, requests], show };
}
