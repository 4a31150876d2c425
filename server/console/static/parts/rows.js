// Turns a run's events into the rows of its timeline. A start and its end share a row.
import { duration, instant, person } from "../lib/format.js";

/** pathOf returns the graph's name for an address: no indexes, call or undo. */
export const pathOf = (address) => address.replace(/[#!].*/s, "").replace(/\[\d+\]/g, "");

const by = ({ decision }) => (person(decision) ? ` by ${person(decision)}` : "") + (decision?.reason ? `: ${decision.reason}` : "");
const why = ({ error }) => `${error.code}: ${error.message}`;
const waits = (e) => `waits${e.postponed?.gives_up ? ` until ${instant(e.postponed.gives_up)} at the latest` : ""}, on ${why(e)}`;

// Each kind gives a tone and a note, and an event of the whole run a title too.
const openers = {
  step_started: (e) => ["info", e.retries ? `running, attempt ${e.retries + 1}` : "running"],
  request_opened: (e) => ["warn", `waiting for ${e.role || "an approver"}`],
  timer_set: (e) => ["warn", `sleeping until ${instant(e.until)}`],
  wait_opened: (e) => ["warn", `waiting for the event ${e.name} until ${instant(e.until)}`],
};
openers.call_started = openers.undo_started = openers.step_started;

const closers = {
  step_finished: () => ["good", ""],
  step_failed: (e) => ["bad", why(e)],
  retrying: (e) => ["warn", e.postponed ? waits(e) : `will be tried again, after ${why(e)}`],
  in_doubt: (e) => ["bad", `in doubt, after ${why(e)}`],
  suspended: (e) => ["warn", e.child ? "paused for its child run" : "paused for an approval"],
  stopped: () => ["plain", "stopped"],
  timer_fired: () => ["good", "slept"],
  request_closed: (e) => [e.name === "refused" || e.name === "expired" ? "bad" : "good", e.name + by(e)],
  request_withdrawn: () => ["plain", "withdrawn"],
  event_received: (e) => ["good", `received ${e.name}${by(e)}`],
  wait_expired: () => ["bad", "expired"],
  wait_withdrawn: () => ["plain", "withdrawn"],
};
closers.call_finished = closers.undo_finished = closers.step_finished;
closers.call_failed = closers.undo_failed = closers.step_failed;

const others = {
  run_started: (e) => ["mark", by(e).trim(), "Started"],
  run_queued: () => ["warn", "until a worker has room", "Queued"],
  run_delayed: (e) => ["warn", why(e), "Delayed"],
  delayed: (e) => ["warn", waits(e)],
  run_parked: (e) => ["bad", why(e), "Parked"],
  run_done: (e) => (e.next ? ["mark", `as run ${e.next}`, "Renewed"] : [e.negative ? "bad" : "good", "", `Done: ${e.name}`]),
  run_migrated: (e) => ["mark", `to version ${e.version}${e.summary ? ` (${e.summary})` : ""}${by(e)}`, "Migrated"],
  event_refused: (e) => ["bad", `refused an event sent${by(e)}, with ${why(e)}`],
  child_started: (e) => ["mark", `started ${e.name} run ${e.child}`],
  child_ended: () => ["mark", "its child run has ended"],
  finalized: () => ["mark", "the earlier effects stand"],
  published: () => ["mark", "published the run's state"],
  run_failed: (e) => ["bad", why(e), "Failed"],
  run_retried: (e) => ["mark", by(e).trim(), "Retried"],
  run_cancelled: () => ["plain", "", "Cancelled"],
  cancel_requested: (e) => ["warn", by(e).trim(), "Cancel requested"],
  resolved: (e) => ["mark", `resolved as ${e.name}${by(e)}`, "Resolved"],
  arm_taken: (e) => ["mark", `→ ${e.name}`],
  race_won: (e) => ["good", `won by contender ${e.name}`],
  refreshed: () => ["warn", "too old, so it runs again"],
  skipped: () => ["skipped", "skipped"],
  request_voted: (e) => ["good", `approved${by(e)}`],
  called_outside: (e) => ["mark", `called ${e.name}`],
  emitted: (e) => ["mark", e.summary ?? e.name],
};

export class Rows {
  list = [];
  #open = new Map();

  add(event) {
    const { kind, address = "", time } = event;
    if (kind === "run_waiting" || kind === "run_renewing") return;
    const key = event.request ?? address, begun = this.#open.get(key);
    const [tone, note, title] = (openers[kind] ?? closers[kind] ?? others[kind])?.(event) ?? ["mark", kind];
    if (begun && closers[kind]) {
      this.#close(key, { tone, note, took: duration(Math.max(new Date(time) - new Date(begun.time), 0.5)) });
      return;
    }
    if (begun && openers[kind]) this.#close(key, { tone: "plain", note: "cut off" });
    if (kind === "run_failed" || kind === "run_cancelled") {
      for (const left of this.#open.keys()) this.#close(left, { tone: "plain", note: "not finished" });
    }
    const inner = address.includes("#") || ["emitted", "called_outside", "published", "child_started"].includes(kind);
    const row = { index: event.index, kind, address, path: pathOf(address), time, tone, note, inner, title: address || title || kind };
    this.list.push(row);
    if (openers[kind]) this.#open.set(key, row);
  }

  #close(key, ending) {
    Object.assign(this.#open.get(key), ending);
    this.#open.delete(key);
  }
}
