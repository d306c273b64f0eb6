// Makes host.js, which this follows, a Panel component.

export function render({ model, view: { model: own } }) {
  const el = document.createElement("div");
  const view = host(el, "", "server", (message) => model.send_msg(JSON.stringify(message)));
  const lost = { kind: "lost", reason: "the server is gone. Reload the page when it is back" };
  own.document.on_event("connection_lost", () => view.receive(lost));
  own.document.on_event("client_reconnected", () => view.receive({ kind: "released" }));
  model.on("msg:custom", (json) => {
    const message = JSON.parse(json);
    if (message.kind !== "style") return view.receive(message);
    document.head.appendChild(document.createElement("style")).textContent = message.stylesheet;
  });
  model.on("remove", view.leave);
  view.ask();
  return el;
}
