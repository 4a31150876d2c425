// Open /?user=omar to be another customer, or /?shop=south to be in another tenant.
const query = new URLSearchParams(location.search);
const shop = "/" + encodeURIComponent(query.get("shop") ?? "north");
const turns = `${shop}/${encodeURIComponent(query.get("user") ?? "ida")}/turns`;

// Every text goes in through textContent, so neither a user nor a model can write HTML.
function add(parent, tag, className, text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

async function post(path, fields) {
  const problem = document.querySelector("#problem");
  try {
    const response = await fetch(path, { method: "POST", body: new URLSearchParams(fields) });
    problem.textContent = response.ok ? "" : await response.text();
    return response.ok ? response : null;
  } catch {
    problem.textContent = "The service cannot be reached. Try again.";
    return null;
  }
}

function showRequest(turn, request) {
  const line = add(turn, "p", "note", request.summary + "? A lead decides:");
  for (const [label, approve] of [["Approve", true], ["Refuse", false]]) {
    add(line, "button", "", label).onclick = () => post(`${shop}/lead/requests/${request.id}`, { approve });
  }
  return line;
}

// follow shows a turn. It resolves once the turn has ended or waits, so that a long
// history does not use up the browser's few connections.
function follow(run) {
  const turn = add(document.querySelector("#turns"), "div", "turn");
  const lines = new Map();
  const lineOf = (id) => lines.get(id) ?? lines.set(id, add(turn, "p", "reply")).get(id);
  const source = new EventSource(`${turns}/${run}`);
  return new Promise((resolve) => {
    source.onmessage = (event) => {
      const part = JSON.parse(event.data);
      const wasAtEnd = scrollY + innerHeight >= document.documentElement.scrollHeight - 80;
      switch (part.kind) {
        case "heard": add(turn, "p", "heard", part.text); break;
        case "text": lineOf(part.message).textContent += part.text; break;
        case "replaced": lineOf(part.message).textContent = part.text ?? ""; break;
        case "called": add(turn, "p", "note", `${part.call.name} ${part.call.arguments}`); break;
        case "asked": lines.set(part.request.id, showRequest(turn, part.request)); break;
        case "decided": lineOf(part.request.id).textContent = `${part.request.summary}: ${part.text}`; break;
      }
      if (part.status === "failed" || part.status === "cancelled") add(turn, "p", "note", `No answer: ${part.error.code}`);
      // The page follows the reply, unless the reader has scrolled back.
      if (wasAtEnd) scrollTo(0, document.documentElement.scrollHeight);
      if (["done", "failed", "cancelled"].includes(part.status)) source.close();
      if (part.status && part.status !== "running") resolve();
    };
  });
}

const shown = (async () => {
  for (const run of await (await fetch(turns)).json()) await follow(run);
})();

document.querySelector("form").onsubmit = async (event) => {
  event.preventDefault();
  const response = await post(turns, { text: event.target.text.value });
  if (!response) return;
  event.target.reset();
  await shown;
  follow(await response.json());
};
