import { get, path, route } from "../lib/api.js";
import { field, fill, h, heading, select, slot, sync } from "../lib/dom.js";
import { duration, relative, words } from "../lib/format.js";
import { paced, poll } from "../lib/live.js";
import { empty, failure, status } from "../parts/states.js";

const statuses = ["running", "waiting", "parked", "done", "failed", "cancelled"];
const pageSize = 50;

/** midnight returns when a day begins in the reader's zone, or a later day does. */
function midnight(day, later = 0) {
  const date = new Date(`${day}T00:00`);
  date.setDate(date.getDate() + later);
  return date.toJSON();
}

export async function runsPage({ query, me, signal }) {
  const { flows } = await get("/flows", {}, signal);
  const input = (name, more) => h("input", { name, value: query.get(name), ...more });
  const choice = (name, all, options) => select({ name }, [["", all], ...options], query.get(name));
  const names = new Set([...flows.map((flow) => flow.name), query.get("flow")].filter(Boolean));
  const filters = h("form.filters", { role: "search", onsubmit: (event) => event.preventDefault() },
    field("Search", input("q", { type: "search", maxlength: 200, placeholder: "An id, flow, outcome or error code" })),
    field("Flow", choice("flow", "All", [...names].map((name) => [name, name]))),
    field("Status", choice("status", "Any", statuses.map((name) => [name, words(name)]))),
    field("From", input("from", { type: "date" })),
    field("To", input("to", { type: "date" })));
  const wanted = () => Object.fromEntries(new FormData(filters));

  const body = h("tbody"), state = h("div"), pager = h("div");
  const list = h("table.runs", {}, h("thead", {}, h("tr", {}, ["Run", "Flow", "Status", "Outcome", "Started", "Took"].map((head) => h("th", { scope: "col" }, head)))), body);
  let after = query.get("after"), asked = 0;

  async function load() {
    const { from, to, ...rest } = wanted(), mine = ++asked;
    try {
      const page = await get("/runs", { ...rest, since: from && midnight(from), until: to && midnight(to, 1), after, limit: pageSize }, signal);
      if (mine === asked) show(page);
    } catch (error) {
      slot(state, error.message, () => failure(error, load));
    }
  }

  function show({ runs, next }) {
    const filtered = Object.values(wanted()).some(Boolean), newest = route("/runs", wanted());
    list.hidden = !runs.length;
    sync(body, runs, (run) => run.run, newRow, updateRow);
    slot(state, !runs.length && `${filtered} ${next}`, () =>
      next ? empty("None of the runs searched so far matches. Older ones may.")
      : filtered ? empty("No run matches.", h("a", { href: "#/runs" }, "Clear the filters"))
      : empty("No run has been started yet.", h("a", { href: "#/flows" }, "Choose a flow to start")));
    slot(pager, (next || after) && `${newest} ${next} ${after}`, () => h("nav.pager", { "aria-label": "Pages of runs" },
      after ? h("a.button", { href: newest }, "Newest") : h("span"), next && h("a.button", { href: route("/runs", { ...wanted(), after: next }) }, "Older")));
  }

  const reload = paced(load, signal);
  filters.addEventListener("input", () => {
    after = null;
    history.replaceState(null, "", route("/runs", wanted()));
    reload();
  });
  await load();
  poll(load, 5000, signal);
  return [heading("Runs", "Newest first.", me.may.includes("operate") && h("a.button.primary", { href: "#/flows" }, "Start a run")),
    filters, h("section.card.flush", { tabindex: -1, "aria-label": "Runs" }, list, state, pager)];
}

const newRow = (run) =>
  h("tr", {}, h("td", {}, h("a.mono", { href: path`#/runs/${run.run}` }, run.run)), h("td", {}, run.flow, run.tenant && h("span.soft", {}, ` · ${run.tenant}`)), h("td"), h("td"), h("td.soft", {}, relative(run.created)), h("td.soft"));

function updateRow({ cells }, run) {
  slot(cells[2], run.status, () => status(run));
  slot(cells[3], run.outcome || (run.code !== run.status && run.code), (said) => h(run.outcome ? "span" : "code", {}, said));
  fill(cells[5], ["done", "failed", "cancelled"].includes(run.status) && duration(new Date(run.updated) - new Date(run.created)));
}
