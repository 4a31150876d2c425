// Checks that @ag-ui/client builds the right conversation from an agent's text and
// tool calls. The flow is the clerk of server/agui's tests, whose model is scripted.
//   node agui-agent.mjs URL TOKEN
import assert from "node:assert/strict";
import { HttpAgent } from "@ag-ui/client";

const [url, token] = process.argv.slice(2);
const agent = new HttpAgent({ url, headers: { Authorization: `Bearer ${token}` } });
agent.addMessage({ id: "m", role: "user", content: "help" });
await agent.runAgent();
const resume = agent.pendingInterrupts.map((i) => ({ interruptId: i.id, status: "resolved", payload: { approved: true } }));
const { result } = await agent.runAgent({ resume });

const said = (role) => agent.messages.filter((m) => m.role === role && m.content).map((m) => m.content);
assert.equal(result.output, "All done.");
assert.deepEqual(said("assistant").slice(0, 2), ["Looking.", "Refunding."]);
assert.deepEqual(said("assistant").slice(3), ["All done."]);
assert.deepEqual(said("tool").sort(), ["lost", "refunded damson", "refunded quince"]);
assert.deepEqual(agent.messages.flatMap((m) => m.toolCalls ?? []).map((c) => c.function.name), ["find", "refund", "refund"]);
