import { address, get, path } from "./api.js";

/**
 * paced returns a function that asks for some work. Requests made while it runs
 * become one more run, after a rest twice as long as the work took.
 */
export function paced(work, signal) {
  let busy = false, wanted = false;
  return async () => {
    wanted = true;
    while (wanted && !busy && !signal?.aborted) {
      [busy, wanted] = [true, false];
      const began = performance.now();
      try {
        await work();
      } finally {
        await new Promise((resolve) => setTimeout(resolve, 50 + 2 * (performance.now() - began)));
        busy = false;
      }
    }
  };
}

/** poll repeats work while the page can be seen, and returns a way to ask for it now. A failure waits for the next time. */
export function poll(work, interval, signal) {
  const ask = paced(() => work().catch(() => {}), signal);
  const whenSeen = () => document.hidden || ask();
  const timer = setInterval(whenSeen, interval);
  document.addEventListener("visibilitychange", whenSeen, { signal });
  signal?.addEventListener("abort", () => clearInterval(timer));
  return ask;
}

const endings = ["run_done", "run_failed", "run_cancelled"];

/**
 * follow gives each of a run's events once, without its value. A failure ends the stream
 * unless isOver says that the run has gone on from it. The rest is as for subscribe.
 */
export const follow = (run, signal, onEvent, onState, isOver = () => true) =>
  subscribe(path`/runs/${run}/events`, { values: false }, signal, onEvent, onState, (event) => endings.includes(event.kind) && isOver(event));

/**
 * subscribe gives each item of a stream once, until isLast says so or its signal aborts.
 * onState gets "live", "reconnecting", "ended" or an error. A hidden tab lets go of its
 * stream, since a browser has only six connections to a server. The function that
 * subscribe returns opens the stream again, for a run that has been retried.
 */
export function subscribe(operation, params, signal, onEvent, onState, isLast) {
  let source, timer, after = params.after ?? 0, ended = false;
  const close = () => {
    clearTimeout(timer);
    source?.close();
  };
  const end = (state) => {
    ended = true;
    close();
    onState(state);
  };
  const open = () => {
    close();
    if (ended || signal.aborted || document.hidden) return;
    source = new EventSource(address(operation, { ...params, after }));
    source.onopen = () => onState("live");
    source.onmessage = ({ data }) => {
      const event = JSON.parse(data); // several times faster than exact parsing, and no amount is read from it
      after = event.index;
      onEvent(event);
      if (isLast?.(event)) end("ended");
    };
    source.addEventListener("problem", ({ data }) => end(new Error(JSON.parse(data).detail)));
    source.onerror = () => { // the browser would give up after any status but 200
      close();
      onState("reconnecting");
      get("/me").catch(() => {}); // which notices a session that has ended
      timer = setTimeout(open, 2000);
    };
  };
  document.addEventListener("visibilitychange", open, { signal });
  signal.addEventListener("abort", close);
  open();
  return () => {
    if (!ended) return;
    ended = false;
    open();
  };
}
