import { get, path, route } from "../lib/api.js";
import { card, h, heading, pairs, table } from "../lib/dom.js";
import { big, count, duration, milliseconds, modelName, money, plural, words } from "../lib/format.js";
import { graphView } from "../parts/graph.js";
import { startView } from "../parts/start.js";
import { badge, empty, notice } from "../parts/states.js";
import { chatRoute } from "./chat.js";

const costOf = (worst) => (worst.cost_nanodollars === null ? "unknown" : money(big(worst.cost_nanodollars)));

export async function flowsPage({ signal }) {
  const { flows } = await get("/flows", {}, signal);
  const tile = (flow) => h("a.card.tile", { href: path`#/flows/${flow.name}` },
    h("header", {}, h("h2", {}, flow.name), flow.problem ? badge("bad", "cannot start") : h("span.soft", {}, `version ${flow.version}`)),
    h("p.soft", {}, flow.about),
    pairs([["Model", modelName(flow.model) || (!flow.problem && "None")], ["Rules", count(flow.rules.length)], ["Worst case", !flow.problem && flow.worst_case && costOf(flow.worst_case)]]));
  return [heading("Flows", "See how each one works, and start a run."), flows.length ? h("div.grid", {}, flows.map(tile)) : empty("This server has no flows.")];
}

export async function flowPage({ id, me, signal }) {
  const graph = graphView(path`/flows/${id}/graph`, signal);
  const flow = await get(path`/flows/${id}`, {}, signal);
  await graph.refresh();
  const start = flow.problem ? h("div.pad", {}, notice("bad", "No run of it can start now", flow.problem))
    : me.may.includes("operate") ? startView(flow) : h("p.soft.pad", {}, "Starting a run needs the role operator or admin.");
  const sla = Object.entries(flow.sla ?? {}).map(([part, limit]) => [`${words(part)} time`, duration(milliseconds(limit))]);
  return [
    heading(flow.name, [`Version ${flow.version}`, flow.about && ` · ${flow.about}`],
      h("div.buttons", {}, flow.converses && h("a.button", { href: chatRoute(flow.name) }, "Chat"), h("a.button", { href: route("/runs", { flow: flow.name }) }, "See its runs"))),
    h("div.run", {},
      h("section.card.flush.attention", {}, h("h2.pad", {}, "Start a run"), start),
      graph.node,
      h("div.stack.loose.details", {},
        card("Rules", flow.rules.length
          ? [h("ul.rules", {}, flow.rules.map((rule) => h("li", {}, rule))), h("p.hint", {}, "Each holds on every route through the graph.")]
          : h("p.soft", {}, "It declares none.")),
        flow.worst_case && card("Worst-case cost of a run", worstCase(flow.worst_case, flow.model)),
        sla.length && card("SLA", pairs(sla)))),
  ];
}

function worstCase(worst, model) {
  if (!worst.steps.length) return h("p.soft", {}, "No step uses a model.");
  const remark = (content) => h("p.hint", {}, content);
  return h("div.stack", {},
    pairs([["Model", modelName(model)], ["Cost", costOf(worst)], ["Limits", `${plural(worst.calls, "call")}, ${plural(worst.tokens, "token")}`]]),
    worst.offline && remark("Offline, no language model is called. The limits are what one would be allowed."),
    worst.unpriced.length && remark(`No price is known for ${worst.unpriced.join(", ")}.`),
    worst.unbounded.length && remark(`Only the run's budget holds back ${worst.unbounded.map((open) => open.step).join(", ")}.`),
    table(["Each time a step runs", "Calls", "Tokens", "Cost"], worst.steps.map((step) => [step.step, count(step.calls), count(step.tokens), costOf(step)])));
}
