// Checks what @ag-ui/client makes of a conversation with a retry, an approval and a
// reconnection in it. The flow is the desk of the server's tests, whose model is scripted.
//   node agui-thread.mjs URL TOKEN
import assert from "node:assert/strict";
import { HttpAgent } from "@ag-ui/client";

const [url, token] = process.argv.slice(2);
const agent = new HttpAgent({ url, threadId: "t", headers: { Authorization: `Bearer ${token}` } });
const outline = () => agent.messages.map((m) => `${m.role}: ${m.content || m.toolCalls[0].function.name}`).filter((line) => !line.includes("has not finished"));
const say = (content, subscriber) => {
  agent.addMessage({ id: content, role: "user", content, name: "Ida" });
  return agent.runAgent({}, subscriber);
};

await say("refund 7");
const resume = agent.pendingInterrupts.map((i) => ({ interruptId: i.id, status: "resolved", payload: { approved: true } }));
const refund = await agent.runAgent({ resume });
const deltas = [];
await say("stumble", { onTextMessageContentEvent: ({ event }) => void deltas.push(event.delta) });
await say("bye");
const whole = [
  "user: refund 7", "assistant: refund", "tool: paid 7", "assistant: It says: paid 7",
  "user: stumble", "assistant: Right.", "user: bye", "assistant: Heard: refund 7, stumble, bye",
];
assert.deepEqual(deltas, ["Wrong", "Right."]);
assert.deepEqual(outline(), whole);
assert.equal(agent.messages[0].name, "Ida");

await agent.runAgent({ forwardedProps: { run: refund.result.run } });
assert.deepEqual(outline(), whole);
