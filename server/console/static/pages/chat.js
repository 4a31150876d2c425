import { get, path, post, route } from "../lib/api.js";
import { field, fill, h, heading } from "../lib/dom.js";
import { person, relative } from "../lib/format.js";
import { actionForm } from "../parts/action.js";
import { conversationView } from "../parts/conversation.js";
import { newKey } from "../parts/start.js";
import { empty, later, notice } from "../parts/states.js";

/** chatRoute is the address of a flow's chat, in a thread or in a new one. */
export const chatRoute = (flow, thread) => route(path`/chat/${flow}`, { thread });

export async function chatsPage({ signal }) {
  const flows = (await get("/flows", {}, signal)).flows.filter((flow) => flow.converses);
  const tile = (flow) => h("a.card.tile", { href: chatRoute(flow.name) }, h("h2", {}, flow.name), h("p.soft", {}, flow.about));
  return [heading("Chat", "Talk to a flow. Each message is a run."), flows.length ? h("div.grid", {}, flows.map(tile)) : empty("No flow of this server has an agent on a thread.")];
}

export async function chatPage({ id, query, me, signal }) {
  const flow = await get(path`/flows/${id}`, {}, signal);
  const thread = query.get("thread") ?? `chat-${newKey().slice(0, 21)}`;
  const conversation = conversationView(thread, me, signal), threads = h("div");
  const listThreads = () => later(() => threadList(flow, thread, me, signal), threads);
  if (query.has("thread")) await conversation.load();
  listThreads();

  const onSent = async () => {
    if (!signal.aborted) history.replaceState(null, "", chatRoute(flow.name, thread)); // A reload then comes back to this thread.
    await conversation.load();
    if (!threads.querySelector("[aria-current]")) listThreads();
    conversation.scrollToEnd();
  };
  const compose = flow.problem ? notice("bad", "No run of it can start now", flow.problem)
    : me.may.includes("operate") ? composer(flow, thread, onSent) : h("p.soft", {}, "Sending a message needs the role operator or admin.");
  const name = h("input", { name: "thread", required: true, maxlength: 256 });
  const open = actionForm(field("Open or start a thread", name), [{ label: "Open", act: () => (location.hash = chatRoute(flow.name, name.value)) }]);
  return [
    heading(`Chat with ${flow.name}`, ["In the thread ", h("bdi.mono", {}, thread)], h("a.button", { href: chatRoute(flow.name) }, "New thread")),
    h("div.chat", {},
      h("section.card.flush", { "aria-label": "Conversation" }, conversation.node, h("div.composer", {}, compose)),
      h("aside.card.stack", {}, h("h2", {}, "Threads"), threads, open)),
  ];
}

/** threadList gives a page of threads, and a button for the next. Another tenant's threads cannot be opened by name from here. */
async function threadList(flow, current, me, signal, after) {
  const page = await get("/threads", { after, limit: 20 }, signal);
  const threads = page.threads.filter((thread) => thread.tenant === me.tenant);
  if (!threads.length && page.next) return threadList(flow, current, me, signal, page.next);
  const item = (thread) => h("li", {},
    h("a", { href: chatRoute(flow.name, thread.name), "aria-current": thread.name === current && "page" }, h("bdi", {}, thread.name)),
    h("span.sub", {}, person(thread.owner) && `${person(thread.owner)}, `, relative(thread.updated)));
  const more = page.next && h("button.link", { type: "button", onclick: () => more.replaceWith(later(() => threadList(flow, current, me, signal, page.next))) }, "Older threads");
  return [threads.length ? h("ul.threads", {}, threads.map(item)) : !after && h("p.soft", {}, "None yet."), more];
}

// The key stays the same until the text is edited, so sending it again after a lost reply adds no second turn.
function composer(flow, thread, onSent) {
  let key = newKey();
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    area.form.requestSubmit();
  };
  const area = h("textarea", { name: "message", rows: 2, required: true, onkeydown, oninput: () => (key = newKey()) });
  const act = async () => {
    const text = area.value;
    await post(path`/flows/${flow.name}/runs`, { thread, text: true }, text, { "Content-Type": "application/octet-stream", "Idempotency-Key": key });
    if (area.value === text) area.value = "";
    await onSent();
  };
  return actionForm(field("Message", area, "Enter sends it, and Shift+Enter starts a new line."), [{ label: "Send", kind: "primary", act }]);
}
