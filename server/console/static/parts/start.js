import { path, post } from "../lib/api.js";
import { disclosure, field, h } from "../lib/dom.js";
import { object } from "../lib/json.js";
import { actionForm } from "./action.js";
import { schemaForm } from "./schemaform.js";
import { toast } from "./states.js";
import { tabs } from "./tabs.js";

export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** startView offers each way to start a run of a flow. */
export function startView(flow) {
  const upload = (name, body, options, headers) =>
    post(path`/flows/${flow.name}/runs`, { name, ...options }, body, { ...headers, "Content-Type": "application/octet-stream" });

  function byForm() {
    const input = schemaForm(flow.input_schema, "Input");
    return starter(input.node, (options, headers) =>
      post("/runs", {}, object([["input", input.read()], ...Object.entries({ flow: flow.name, ...options }).map(([name, value]) => [name, JSON.stringify(value)])]), headers));
  }

  function byText() {
    const area = h("textarea.mono", { name: "input", rows: 8, required: true, spellcheck: "false" }, flow.example);
    return starter(field("Input", area, `The text of a file: ${flow.files.join(", ")}`), (...rest) => upload("", area.value, ...rest));
  }

  function byFile() {
    const picker = h("input", { name: "file", type: "file", required: true, accept: flow.files.join() });
    return starter(field("File", picker, flow.files.join(", ")), (...rest) => upload(picker.files[0].name, picker.files[0], ...rest));
  }

  const form = flow.input_schema && ["Form", byForm], text = ["Text", byText];
  return tabs("Ways to start a run", [...(flow.example ? [text, form] : [form, text]), ["File", byFile]].filter(Boolean)).node;
}

// The key stays the same until the form is edited, so sending it again after a lost reply starts no second run.
function starter(fields, send) {
  const centre = h("input", { name: "centre" }), again = h("input", { name: "again", type: "checkbox" });
  let key = newKey();
  const act = async () => {
    const run = await send({ centre: centre.value.trim() || undefined, again: again.checked || undefined }, { "Idempotency-Key": key });
    if (run.existing) toast("No new run was started: this one has already taken on that work.");
    location.hash = path`/runs/${run.run}`;
  };
  const more = disclosure("Options", () => h("div.stack", {},
    field("Cost centre", centre, "In place of the flow's own"), h("label.check", {}, again, "Start it even if another run has taken on this work")));
  return h("div.pad", { oninput: () => (key = newKey()) }, actionForm([fields, more], [{ label: "Start the run", kind: "primary", act }]));
}
