// A range input that reports during the drag. Only one value is in flight at a time: the next is
// sent when the page has answered the last, so a fast drag skips values instead of queueing them.
const PATIENCE_MS = 3000;

export default function ({ parentElement: root, data, setStateValue }) {
  const input = root.querySelector("input");
  const state = (root.slider ??= { sent: 0, waiting: null, next: null, isHeld: false });

  const placeOf = (tau) => `${(100 * (tau - data.min)) / (1 - data.min)}%`;
  const show = () => {
    root.querySelector("output").textContent = Number(input.value).toFixed(3);
    input.style.setProperty("--at", placeOf(input.value));
    root.querySelector(".here").style.left = placeOf(input.value);
  };
  const flush = () => {
    clearTimeout(state.waiting);
    state.waiting = null;
    if (!state.next) return;
    state.sent = Math.max(Date.now(), state.sent + 1);
    setStateValue("move", { ...state.next, id: state.sent });
    state.next = null;
    state.waiting = setTimeout(flush, PATIENCE_MS);
  };
  const report = (isReleased) => {
    show();
    state.isHeld = !isReleased;
    state.next = { tau: Number(input.value), isReleased };
    if (!state.waiting) flush();
  };

  input.min = data.min;
  input.oninput = () => report(false);
  input.onchange = () => report(true);
  // A drag that ends where it began fires no change event.
  input.onpointerup = () => setTimeout(() => state.isHeld && report(true));
  const mark = (span, tau, text) => {
    span.style.left = placeOf(tau);
    return Object.assign(span, { textContent: text });
  };
  mark(root.querySelector(".auto"), data.auto, `${data.name} ${data.auto.toFixed(3)}`);
  root.querySelector(".auto").style.transform = `translateX(-${data.auto > 0.99 ? 90 : 50}%)`;
  root.querySelector(".best").style.left = placeOf(data.auto);
  drawStrips(root, data);
  const gap = Math.ceil(10 * (1 - data.min)) / 100; // whole hundredths, as they are labelled
  const ticks = Array.from({ length: Math.floor((1 - data.min) / gap + 1e-9) + 1 }, (_, at) => 1 - at * gap);
  const clear = ticks.filter((tau) => Math.abs(tau - data.auto) > 0.11 * (1 - data.min));
  const label = (tau) => (tau === 1 ? "looser 1" : tau === ticks.at(-1) ? `${tau.toFixed(2)} stricter` : tau.toFixed(2));
  root.querySelector(".scale").replaceChildren(...clear.map((tau) => mark(document.createElement("span"), tau, label(tau))));

  for (const [key, content] of Object.entries(data.contents)) parts.get(key)?.(content);
  if (state.waiting && data.answered === state.sent) requestAnimationFrame(flush);
  if (!state.isHeld && !state.next && data.answered >= state.sent * Boolean(state.waiting)) input.value = data.tau;
  show();
}
