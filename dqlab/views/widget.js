// Makes host.js, which this follows, an anywidget.

// If a busy browser takes over 2 s to load this module, anywidget drops every message to it from then on.
// So a view that hears nothing asks again through a spare widget, which is a plain one.
const SILENCE_MS = 1500;
// Where Python cannot send unasked, the view fetches: at once while there is news, and ever more seldom after.
const [SOONEST_FETCH_MS, LATEST_FETCH_MS] = [20, 1000];

function render({ model, el, host: widgets }) {
  let isHeard = false;
  let spare = null;
  let [pause, fetching] = [SOONEST_FETCH_MS, null];
  const view = host(el, model.get("picture"), "kernel", (message) => {
    pause = SOONEST_FETCH_MS;
    model.send(message);
  });

  function receive({ json, fetched }) {
    isHeard = true;
    for (const one of fetched ?? [json]) view.receive(JSON.parse(one));
    if (!fetched) return;
    pause = fetched.length ? SOONEST_FETCH_MS : Math.min(1.5 * pause, LATEST_FETCH_MS);
    clearTimeout(fetching);
    fetching = setTimeout(() => model.send({ kind: "fetch" }), pause);
  }
  const receiveSpare = ({ json }) => isHeard || view.receive(JSON.parse(json));
  const orphaned = () => view.receive({ kind: "failed", reason: "the kernel was restarted" });

  const silence = setTimeout(async () => {
    spare = isHeard ? null : await widgets?.getModel(model.get("spare")).catch(() => null);
    spare?.on("msg:custom", receiveSpare);
    spare?.send({ kind: "show" });
  }, SILENCE_MS);
  model.on("msg:custom", receive);
  model.on("comm_live_update", orphaned);
  view.ask();
  return () => {
    [silence, fetching].forEach(clearTimeout);
    model.off("msg:custom", receive);
    model.off("comm_live_update", orphaned);
    spare?.off("msg:custom", receiveSpare);
    view.leave();
  };
}

export default { render };
