// Gives host.js, which this follows, Panel's messages in the form of a widget's.

function asWidget(model, doc) {
  const bytes = (part) => new TextEncoder().encode(part);
  return {
    get: (name) => model[name],
    send: (message) => model.send_msg(JSON.stringify(message)),
    on(name, receive) {
      if (name !== "msg:custom") return;
      const tell = (event, message) => doc.on_event(event, () => receive(message, []));
      tell("connection_lost", { kind: "lost", reason: "the server is gone. Reload the page when it is back" });
      tell("client_reconnected", { kind: "released" });
      model.on(name, (data) => {
        const [message, parts] = JSON.parse(data);
        receive(message, parts.map(bytes));
      });
    },
    off() {}, // Panel drops a view's listeners with it.
  };
}

export function render({ model, view }) {
  if (model.page_style) document.head.appendChild(document.createElement("style")).textContent = model.page_style;
  const el = document.createElement("div");
  const leave = host({ model: asWidget(model, view.model.document), el }, "server");
  model.on("remove", leave);
  return el;
}
