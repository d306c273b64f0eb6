// Makes host.js, which this follows, an anywidget.

// If a busy browser takes over 2 s to load this module, anywidget drops every message from then on.
// Its handler only waits for that load, so the plain widget's handler takes its place.
async function unblock(model) {
  try {
    const widget = await model.widget_manager.get_model(model.get("address"));
    const plain = Object.getPrototypeOf(Object.getPrototypeOf(widget));
    widget.comm.on_msg(plain._handle_comm_msg.bind(widget));
  } catch {
    // No kernel, or a front end that is built otherwise: its own handler stays.
  }
}

export default {
  async render(view) {
    await unblock(view.model);
    return host(view, "kernel");
  },
};
