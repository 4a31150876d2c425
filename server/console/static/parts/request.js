import { path, post } from "../lib/api.js";
import { h, slot } from "../lib/dom.js";
import { instant, person, relative } from "../lib/format.js";
import { object } from "../lib/json.js";
import { actionForm, reasonField } from "./action.js";
import { schemaForm } from "./schemaform.js";
import { badge, toast, withheld } from "./states.js";
import { evidenceView } from "./value.js";

const hour = 3_600_000;
const peopleOf = (request) => Math.max(1, ...(request.needs ?? []).map((need) => need.people ?? 1));
const roleOf = (request) => request.role || "approver";

/** updateRequest brings a card's approvals up to date, and leaves what is being typed in it. */
export function updateRequest(card, request, me) {
  const approvals = request.approvals ?? [];
  const voted = approvals.some((approval) => approval.by.toLowerCase() === me.name.toLowerCase());
  slot(card.querySelector(".needs"), request.needs && `${approvals.length}`, () => progress(request, approvals));
  slot(card.querySelector(".decide"), voted ? "voted" : "open", () =>
    request.may_decide ? decision(request, voted) : h("p.soft", {}, `Only someone with the role ${roleOf(request)} can decide.`));
}

/** requestCard is filled in by updateRequest. Away from its run's page, it is linked to that. */
export function requestCard(request, linked) {
  const soon = new Date(request.deadline) - Date.now() < 4 * hour;
  return h("article.card.request", { "aria-label": `${request.flow}: ${request.address}`, tabindex: -1 },
    h("header", {},
      h("div", {},
        h("h2", {}, linked && request.tenant && `${request.tenant} · `, linked && `${request.flow} · `, request.address),
        h("p.soft", {}, `${request.schema ? "A question" : "An approval"} for the role ${roleOf(request)}, opened `, relative(request.opened),
          linked && [" · ", h("a", { href: path`#/runs/${request.run}` }, "See the run")])),
      badge(soon ? "bad" : "warn", ["due ", relative(request.deadline)])),
    h("div.sides", {},
      request.withheld ? h("div", {}, withheld("this request's evidence")) : evidenceView(request.summary, request.evidence, "evidence"),
      h("div.stack.verdict", {}, h("div.needs"), h("div.decide"), h("p.hint", {}, `It expires on ${instant(request.deadline)}.`))));
}

function progress(request, approvals) {
  const people = peopleOf(request);
  return h("div.stack.tight", {},
    people > 1 && [h("strong", {}, `${approvals.length} of ${people} approvals`), h("progress", { value: approvals.length, max: people, "aria-label": "Approvals" })],
    approvals.map((approval) => h("p", {}, `Approved by ${person(approval)}`, approval.reason && `: ${approval.reason}`)),
    request.needs.map((need) => need.approvers && h("p.hint", {}, `From among ${need.approvers.join(", ")}.`)),
    request.needs.some((need) => need.not_requester) && h("p.hint", {}, "Whoever started the run cannot approve it."));
}

// Each decision carries the digest of the evidence that its card shows.
function decision(request, voted) {
  const [reason, readReason] = reasonField();
  const send = (verb, done, answer) => async () => {
    const members = [["answer", answer?.read()], ["reason", JSON.stringify(readReason())], ["saw", JSON.stringify(request.digest)]];
    await post(path`/requests/${request.id}/${verb}`, {}, object(members));
    toast(`${done} `, h("a", { href: path`#/runs/${request.run}` }, "See the run"));
  };
  if (request.schema) {
    const answer = schemaForm(request.schema, "Answer");
    return actionForm([answer.node, reason], [{ label: "Send the answer", kind: "primary", act: send("answer", "Your answer is recorded.", answer) }]);
  }
  if (voted) return h("p.soft", {}, "You have approved. It waits for the others.");
  return actionForm(reason, [
    { label: "Approve", kind: "primary", act: send("approve", "Your approval is recorded.") },
    { label: "Reject", kind: "danger", act: send("reject", "Your refusal is recorded.") },
  ]);
}
