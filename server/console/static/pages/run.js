import { get, path, post } from "../lib/api.js";
import { card, disclosure, fill, h, pairs, slot, sync } from "../lib/dom.js";
import { costOfSpend, count, duration, instant, milliseconds, modelName, person, plural, relative } from "../lib/format.js";
import { follow, paced } from "../lib/live.js";
import { actionForm, reasonField } from "../parts/action.js";
import { awaitedView, relatives } from "../parts/family.js";
import { graphView } from "../parts/graph.js";
import { parkedCard } from "../parts/parked.js";
import { recordView } from "../parts/record.js";
import { requestCard, updateRequest } from "../parts/request.js";
import { badge, failure, hasEnded, notice, status, toast, withheld } from "../parts/states.js";
import { tabs } from "../parts/tabs.js";
import { timelineView } from "../parts/timeline.js";
import { transcriptView } from "../parts/transcript.js";
import { evidenceView, text, valueView } from "../parts/value.js";
import { chatRoute } from "./chat.js";

const mostRequests = 10;

const awaitedCount = (run) => run.requests.length + (run.waits?.length ?? 0) + (run.children?.length ?? 0);

export async function runPage({ id, me, signal }) {
  const load = () => get(path`/runs/${id}`, {}, signal);
  const first = await load(), record = recordView(first, me, signal);
  const [state, stream, actions, facts, ending, requests, more, trouble] = ["span", "span", "div", "div", "div", "div.stack", "div", "div"].map((tag) => h(tag));
  // A child's flow may be one that cannot be started by itself, and so has no page.
  const version = h(first.parent ? "span" : "a", first.parent ? {} : { href: path`#/flows/${first.flow}` }, `${first.flow}, version ${first.version}`);
  const links = h("span"), published = h("div");
  const awaited = awaitedView(me, signal);
  state.role = "status";
  const head = h("div.heading", {},
    h("div", {}, h("div.title", {}, h("h1", {}, `${first.flow} run`), state, stream),
      h("p.soft", {}, h("span.mono", {}, id), " · ", version, links)),
    actions);
  if (first.erased) {
    record.refresh();
    fill(state, status(first));
    return [head, notice("plain", "This run is erased", `Its key was destroyed, so its input, steps and output cannot be read. It started on ${instant(first.created)}${first.outcome && `, and its outcome was ${first.outcome}`}.`),
      h("section.card.flush", {}, record.node)];
  }

  const choose = (step) => {
    graph.mark(step);
    panels.choose(0);
    timeline.narrow(step);
    if (step) panels.node.scrollIntoView({ block: "nearest" });
  };
  const graph = graphView(path`/runs/${id}/graph`, signal, choose);
  const timeline = timelineView(first, signal, graph.point, () => choose());
  const transcript = transcriptView(first, signal);
  const panels = tabs("The run in detail", [
    ["Timeline", () => timeline.node],
    ["Transcript", () => (queueMicrotask(transcript.refresh), transcript.node)],
    ["Verification", () => record.node],
  ]);

  const described = new Map(); // with may_decide and withheld, which a run does not give
  let known = first.events, followAgain; // the run's last event that has been heard of
  async function show(run) {
    if (run.events > known && run.retries) followAgain?.();
    known = Math.max(known, run.events);
    const pending = run.requests.slice(0, mostRequests);
    for (const { id } of pending) described.set(id, described.get(id) ?? await get(path`/requests/${id}`, {}, signal));
    slot(state, run.status, () => status(run, true));
    fill(version, `${run.flow}, version ${run.version}`);
    slot(links, run.next ?? "none", () => relatives(run));
    slot(facts, run.events, () => factsOf(run, record.brief));
    const action = run.status === "failed" ? "retry" : !hasEnded(run) && "cancel";
    slot(actions, me.may.includes("operate") && action, () => (action === "retry" ? retryButton(run) : cancelButton(run)));
    slot(ending, `${run.status} ${run.status === "parked" || run.status === "failed" ? run.events : awaitedCount(run)}`, () => standing(run, me));
    sync(requests, pending, (p) => p.id, (p) => requestCard(described.get(p.id)), (node, p) => updateRequest(node, { ...described.get(p.id), approvals: p.approvals }, me));
    slot(more, run.requests.length - pending.length, (left) => h("a", { href: "#/inbox" }, `${plural(left, "more request")} in the inbox`));
    await Promise.all([awaited.show(run), showPublished()]);
  }

  async function showPublished() {
    if (first.withheld) return;
    const now = await get(path`/runs/${id}/state`, {}, signal), newest = now.run !== id;
    slot(published, now.value !== null && JSON.stringify(now), () => card(newest ? "State of the newest run" : "State", h("div.stack", {}, valueView(now.value),
      newest && h("p", {}, h("a", { href: path`#/runs/${now.run}` }, "See the newest run")))));
  }

  async function update() {
    try {
      await Promise.all([load().then(show), graph.refresh(), record.refresh(), transcript.refresh()]);
      fill(trouble);
    } catch (error) {
      if (error.status !== 409) fill(trouble, failure(error, refresh)); // a request that has just been decided is followed by an event
    }
  }
  const refresh = paced(update, signal), render = paced(timeline.render, signal);

  await show(first).catch(refresh);
  graph.refresh();
  record.refresh();
  addEventListener("reins:changed", refresh, { signal });
  followAgain = follow(id, signal, (event) => {
    known = Math.max(known, event.index);
    if (event.kind === "said") return; // A reply has one for each piece of its text, which the transcript has whole.
    timeline.add(event);
    render();
    if (event.index > first.events) refresh();
  }, (now) => {
    if (now instanceof Error) fill(trouble, failure(now));
    else if (now === "live" && trouble.firstChild) refresh();
    fill(stream, now === "reconnecting" ? badge("warn", "reconnecting…") : now === "live" && !hasEnded(first) && h("span.live", {}, "live"));
  }, (event) => event.index >= known);
  return [head, trouble, facts, first.withheld ? withheld("this run's input, output or errors. Its route and timings are here") : "",
    h("div.run", {}, h("div.stack.attention", {}, ending, requests, more, awaited.nodes, published), graph.node, h("section.card.flush.details", {}, panels.node))];
}

function factsOf({ latency, spend = {}, ...run }, verification) {
  const time = (part) => duration(milliseconds(part)), sub = (...content) => h("span.sub", {}, content);
  const parts = [milliseconds(latency.human) >= 1 && `${time(latency.human)} with people`, latency.agent && `${time(latency.agent)} in calls`].filter(Boolean);
  return pairs([
    ["Started", [relative(run.created), person(run.requester) && sub(`by ${person(run.requester)}`)]],
    [hasEnded(run) ? "Took" : "Time to its last event", [time(latency.total), parts.length && sub(parts.join(", "))]],
    ["Tenant", run.tenant],
    ["Thread", run.thread && h("a", { href: chatRoute(run.flow, run.thread) }, h("bdi", {}, run.thread))],
    ["Model", modelName(run.model) || "None"],
    ["Cost", [costOfSpend(spend), sub(spend.turns ? `${plural(spend.turns, "call")}, ${count(spend.tokens)} tokens · ` : "", `centre ${run.centre}`)]],
    ["Journal", verification],
  ], "facts");
}

/** standing says how a run ended, or why it is not going on. */
function standing(run, me) {
  switch (run.status) {
    case "parked":
      return parkedCard(run, me);
    case "done":
      if (run.next) return notice("info", "Renewed", "It has not finished: it goes on in a fresh journal.", h("a", { href: path`#/runs/${run.next}` }, "See the next run"));
      return run.withheld ? h("div") : card("Result", evidenceView(run.summary, run.output, "output"));
    case "failed":
    case "cancelled":
      return notice(run.status === "failed" ? "bad" : "plain", `${run.error.code}${run.error.address ? ` at ${run.error.address}` : ""}`, "", text(run.error.message),
        run.effects && text(`These took effect all the same: ${run.effects.join(", ")}`), run.error.stack && disclosure("Stack", () => text(run.error.stack, "code")));
    default:
      if (run.delay) return notice("info", `Delayed by ${run.delay.code} at ${run.delay.address}`, "It goes on by itself.", text(run.delay.message));
      if (run.queued) return notice("info", "Queued", "It goes on when a worker has room.");
      return run.wake && !awaitedCount(run) ? notice("info", "Waiting for a timer", `It goes on by ${instant(run.wake)}.`) : h("div");
  }
}

function cancelButton(run) {
  const [reason, readReason] = reasonField();
  const cancel = async () => {
    await post(path`/runs/${run.run}/cancel`, {}, JSON.stringify({ reason: readReason() }));
    dialog.close();
    toast("The cancel is recorded.");
  };
  const dialog = h("dialog.card", { "aria-label": "Cancel this run?" }, h("h2", {}, "Cancel this run?"),
    actionForm([h("p.soft", {}, "Its requests are withdrawn. An effect that has started finishes, and those that have an undo are undone."), reason],
      [{ label: "Cancel the run", kind: "danger", act: cancel }, { label: "Keep it", act: () => dialog.close() }]));
  return h("div", {}, h("button.danger", { type: "button", onclick: () => dialog.showModal() }, "Cancel…"), dialog);
}

function retryButton(run) {
  const [reason, readReason] = reasonField();
  const retry = async () => {
    await post(path`/runs/${run.run}/retry`, {}, JSON.stringify({ reason: readReason() }));
    dialog.close();
    toast("The run is going on.");
  };
  const dialog = h("dialog.card", { "aria-label": "Retry this run?" }, h("h2", {}, "Retry this run?"),
    actionForm([h("p.soft", {}, "It continues from the step that failed. Finished effects are not repeated, and approvals stand."), reason],
      [{ label: "Retry the run", act: retry }, { label: "Leave it", act: () => dialog.close() }]));
  return h("div", {}, h("button", { type: "button", onclick: () => dialog.showModal() }, "Retry…"), dialog);
}
