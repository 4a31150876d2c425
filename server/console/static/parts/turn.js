// One turn of a conversation. What users and models say is only ever a text node.
import { get, path } from "../lib/api.js";
import { disclosure, fill, h, slot, sync } from "../lib/dom.js";
import { relative } from "../lib/format.js";
import { requestCard, updateRequest } from "./request.js";
import { badge, failure, hasEnded, notice, status, withheld } from "./states.js";
import { text, valueView } from "./value.js";

/** addPart brings a turn up to date with the next part of its stream. */
export function addPart(turn, part) {
  turn.parts = part.index;
  let message = turn.messages.find(({ id }) => id === part.message);
  if (part.message && !message) {
    message = { id: part.message, role: part.kind === "heard" ? "user" : "assistant", text: "", aside: part.aside };
    turn.messages.push(message);
  }
  switch (part.kind) {
    case "text":
      message.text += part.text;
      break;
    case "heard":
    case "replaced":
      Object.assign(message, { text: part.text ?? "", calls: [] });
      break;
    case "called":
      message.calls = [...message.calls ?? [], part.call];
      break;
    case "answered":
      message.calls = message.calls.map((call) => (call.id === part.call.id ? part.call : call));
      break;
    case "asked":
      turn.requests = [...turn.requests ?? [], part.request];
      break;
    case "decided":
      turn.requests = turn.requests?.filter(({ id }) => id !== part.request.id);
      break;
    case "status":
      Object.assign(turn, { status: part.status, error: part.error });
  }
}

/** turnView is filled in by updateTurn. */
export const turnView = (turn) => h("li.exchange.stack", {},
  h("div.input"), h("div.messages.stack"), h("div.requests.stack"), h("div.ending"),
  h("p.hint.buttons", {}, h("span.state"), relative(turn.created), h("a", { href: path`#/runs/${turn.run}` }, "See the run")));

export function updateTurn(item, turn, me, signal) {
  const [input, messages, requests, ending] = item.children;
  const said = turn.messages.filter((message) => !message.aside && (message.text || message.calls?.length));
  const hasSpoken = (role) => said.some((message) => message.role === role);
  slot(input, !hasSpoken("user") && "input", () => (turn.withheld ? withheld("this turn, which someone else added") : h("div.bubble.user", {}, plainValue(turn.input))));
  sync(messages, said, (message) => message.id, messageView, (node, message) => updateMessage(node, message, turn));
  sync(requests, hasEnded(turn) ? [] : turn.requests ?? [], (request) => request.id, (request) => requestView(request, me, signal));
  slot(ending, JSON.stringify([turn.status, turn.error, turn.effects, turn.output !== undefined]), () => endingView(turn, hasSpoken("assistant")));
  slot(item.querySelector(".state"), turn.status, () => status(turn));
}

/** plainValue shows a value that is only a text, or has only one, as that text. */
function plainValue(value) {
  const [only, ...others] = typeof value === "string" ? [value] : Object.values(value ?? {});
  return typeof only === "string" && !others.length ? text(only) : valueView(value ?? null);
}

const messageView = (message) => h("div.stack.tight", {}, h(`div.bubble.text.${message.role === "user" ? "user" : "assistant"}`, {}, document.createTextNode("")), h("div.stack.tight"));

function updateMessage({ children: [words, calls] }, message, turn) {
  const shown = words.firstChild;
  if (message.text.startsWith(shown.data)) shown.appendData(message.text.slice(shown.length)); // This keeps a reader's selection.
  else shown.data = message.text;
  words.hidden = !message.text;
  sync(calls, message.calls ?? [], (call) => JSON.stringify([call.id, call.answered, hasEnded(turn)]), (call) => callView(call, turn));
}

function callView(call, turn) {
  const state = call.failed ? badge("bad", "failed") : call.answered ? badge("good", "done") : hasEnded(turn) ? badge("plain", "no result") : badge("info", "called");
  return h("div.call", {}, disclosure([h("span.mono", {}, call.name), " ", state], () =>
    h("div.stack.tight", {}, h("h3", {}, "Arguments"), text(call.arguments, "code"), call.answered && [h("h3", {}, "Result"), text(call.result ?? "", "code")])));
}

// A turn says neither who may decide a request nor who has approved it so far, so the request is fetched.
function requestView({ id }, me, signal) {
  const node = h("div");
  const show = async () => {
    try {
      const request = await get(path`/requests/${id}`, {}, signal);
      updateRequest(node.querySelector(".request") ?? fill(node, requestCard({ ...request, address: request.name })).firstChild, request, me);
      if (request.needs) addEventListener("reins:changed", () => node.isConnected && show(), { once: true, signal });
    } catch (error) {
      if (error.status !== 409) fill(node, failure(error, show)); // A request that has just been decided is followed by a part.
    }
  };
  show();
  return node;
}

const effectStates = { proposed: "awaits approval", unsure: "may have taken effect", made: "took effect", undone: "was undone" };

function endingView(turn, isAnswered) {
  if (turn.status === "done") return h("div", {}, !isAnswered && turn.output !== undefined && h("div.bubble.assistant", {}, plainValue(turn.output)));
  const title = { failed: "This turn failed", cancelled: "This turn was cancelled", parked: "This turn is parked" }[turn.status] ?? (turn.error && "This turn is delayed");
  if (!title) return h("div");
  const effect = ({ name, state, arguments: given }) => h("li", {}, h("span.mono", {}, name, given && ` ${JSON.stringify(given)}`), ` ${effectStates[state]}.`);
  return notice({ failed: "bad", parked: "bad", cancelled: "plain" }[turn.status] ?? "info", title, "",
    turn.error && text(turn.error.message), turn.effects && h("ul.effects", {}, turn.effects.map(effect)));
}
