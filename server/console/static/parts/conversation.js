// A thread's turns, kept up to date. All of it is read from the server, so a reload loses nothing.
import { get, path } from "../lib/api.js";
import { fill, h, slot, sync } from "../lib/dom.js";
import { poll, subscribe } from "../lib/live.js";
import { empty, failure, hasEnded } from "./states.js";
import { addPart, turnView, updateTurn } from "./turn.js";

const pageSize = 20;
/** A browser has only six connections to a server, so the other open turns wait for the next poll. */
const mostStreams = 3;

export function conversationView(thread, me, signal) {
  const list = h("ol"), top = h("div"), none = h("div"), trouble = h("div");
  const node = h("div.conversation", { tabindex: 0, role: "log", "aria-label": "Turns" }, top, none, list, trouble);
  const streams = new Map();
  let turns = [], earlier, exists = false;

  const read = (before) => get("/threads/turns", { thread, before, limit: pageSize }, signal);

  async function load() {
    const page = await read().catch((error) => {
      if (error.code === "not_found") return { turns: [] };
      throw error;
    });
    exists = Boolean(page.thread);
    const had = new Map(turns.map((turn) => [turn.run, turn]));
    const older = turns.slice(0, Math.max(turns.findIndex((turn) => turn.run === page.turns[0]?.run), 0));
    if (!older.length) earlier = page.earlier;
    // A stream may have got further than this reading.
    turns = [...older, ...page.turns.map((turn) => (had.get(turn.run)?.parts > turn.parts ? had.get(turn.run) : turn))];
    fill(trouble);
    render();
  }
  const refresh = poll(async () => exists && load().catch((error) => fill(trouble, failure(error))), 5000, signal);

  async function loadEarlier() {
    const before = earlier, page = await read(before);
    if (before !== earlier) return;
    [turns, earlier] = [[...page.turns, ...turns], page.earlier];
    render();
  }

  function render() {
    slot(none, !turns.length && "none", () => empty("Nothing has been said in this thread."));
    slot(top, earlier, () => h("button.quiet", { type: "button", onclick: () => loadEarlier().catch((error) => fill(trouble, failure(error))) }, "Show earlier turns"));
    sync(list, turns, (turn) => turn.run, turnView, (item, turn) => updateTurn(item, turn, me, signal));
    followOpenTurns();
  }

  // The oldest running turn is the one that speaks. After it come the newest, which are the likeliest to be decided.
  function followOpenTurns() {
    const open = turns.filter((turn) => !hasEnded(turn) && !turn.withheld);
    const wanted = [...new Set([open.find((turn) => turn.status === "running"), ...open.toReversed()])].filter(Boolean).slice(0, mostStreams);
    for (const [run, stream] of streams) {
      if (wanted.some((turn) => turn.run === run)) continue;
      stream.abort();
      streams.delete(run);
    }
    for (const turn of wanted.filter((turn) => !streams.has(turn.run))) follow(turn);
  }

  function follow({ run, parts }) {
    const stream = new AbortController();
    streams.set(run, stream);
    subscribe(path`/runs/${run}/parts`, { after: parts, to_end: true }, AbortSignal.any([signal, stream.signal]), (part) => {
      const turn = turns.find((turn) => turn.run === run);
      if (part.index !== turn?.parts + 1) return; // A reading has already brought it.
      addPart(turn, part);
      render();
      if (part.kind === "status" && part.status !== "running") refresh(); // Only a reading has the effects and the output.
    }, (state) => state instanceof Error && fill(trouble, failure(state)));
  }

  // A reader who was at the end stays there as the turns grow.
  let height = 0;
  const sizes = new ResizeObserver(() => {
    if (node.scrollTop + node.clientHeight >= height - 40) node.scrollTop = node.scrollHeight;
    height = node.scrollHeight;
  });
  sizes.observe(list);
  signal.addEventListener("abort", () => sizes.disconnect());
  addEventListener("reins:changed", refresh, { signal });
  render();
  return { node, load, scrollToEnd: () => (node.scrollTop = node.scrollHeight) };
}
