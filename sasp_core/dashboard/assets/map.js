// The map's behaviour. Its panels show the same points in other colours, and share one view.
const [REACH, QUIET_MS] = [14, 50];

function isInside(x, y, polygon) {
  let inside = false;
  for (let at = 0; at < polygon.length; at++) {
    const [[x1, y1], [x2, y2]] = [polygon[at], polygon.at(at - 1)];
    if (y1 > y !== y2 > y && x < x1 + ((y - y1) * (x2 - x1)) / (y2 - y1)) inside = !inside;
  }
  return inside;
}

// The picture under the pointer, or else the nearest point within reach.
function pointAt(map, { places, seen }, x, y) {
  const covers = (at) => Math.max(Math.abs(places[2 * at] - x), Math.abs(places[2 * at + 1] - y)) < map.side / 2;
  let [best, least] = [map.pictured.find(covers), REACH ** 2];
  if (best !== undefined) return best;
  for (const at of seen) {
    const distance = (places[2 * at] - x) ** 2 + (places[2 * at + 1] - y) ** 2;
    if (distance < least) [best, least] = [at, distance];
  }
  return best;
}

function draw(map, only = map.panels) {
  const shown = map.panels.filter((panel) => panel.colours && panel.canvas.clientWidth);
  if (!shown.length) return;
  const stale = shown.filter((panel) => only.includes(panel));
  stale.forEach((panel) => locate(panel, map));
  const hasPictures = map.name && (map.view.zoom >= PICTURES_FROM_ZOOM || map.frame.classList.contains("large"));
  map.side = Math.min(96, Math.max(46, shown[0].height / 11) * map.view.zoom ** 0.12);
  if (stale.length === shown.length) map.pictured = hasPictures ? choosePictured(shown[0], map.pictured, map.side) : [];
  stale.forEach((panel) => paint(panel, map));
  map.frame.dataset.pictures = map.pictured.filter((at) => map.shelf.pictures.get(at)?.naturalWidth).length;
  showHovered(map);
}

function drawSoon(map) {
  map.due ??= requestAnimationFrame(() => {
    map.due = null;
    draw(map);
  });
}

function showHovered(map) {
  const { hovered, shelf, tip } = map;
  tip.hidden = !hovered;
  if (!map.name) return;
  shelf.wanted = [...(hovered ? [hovered.point] : []), ...map.pictured];
  shelf.fetch?.();
  if (!hovered) return;
  const [image, { panel, point, x, y }] = [shelf.pictures.get(hovered.point), hovered];
  const colour = panel.palette[panel.colours[point]];
  const label = panel.legend.find(([, own]) => colour.startsWith(own))?.[0];
  tip.firstChild.replaceChildren(...(image ? [image.cloneNode()] : []));
  tip.lastChild.textContent = [label, image?.alt ?? "…"].filter(Boolean).join(": ");
  tip.style.cssText = `--colour:${colour};left:${x + 240 < innerWidth ? x + 16 : x - 222}px;top:${Math.max(4, Math.min(y + 16, innerHeight - 260))}px`;
}

// Zooms about a place, given as shares of the panel, and moves by a share of it.
function move(map, factor, [across, down] = [0.5, 0.5], [right, lower] = [0, 0]) {
  const { x, y, zoom: before } = map.view;
  const zoom = Math.max(1, Math.min(2 * Math.sqrt(map.xy.length), before * factor));
  const slack = Math.min(0.5, zoom - 1) / zoom;
  const bounded = (start, share, shift) => Math.max(-slack, Math.min(1 - 1 / zoom + slack, start + share / before - (share + shift) / zoom));
  [map.view, map.hovered] = [{ zoom, x: bounded(x, across, right), y: bounded(y, down, lower) }, null];
  drawSoon(map);
}

function listen(map, panel) {
  const { canvas } = panel;
  const shares = (x, y) => [x / (panel.width - 2 * MARGIN), y / (panel.height - 2 * MARGIN)];
  let trail = null;
  canvas.addEventListener(
    "wheel",
    (event) => {
      const isScrolling = (event.deltaY > 0 && map.view.zoom === 1) || performance.now() - window.saspScrolled < 300;
      if (isScrolling) return;
      event.preventDefault();
      const lines = event.deltaMode || event.ctrlKey ? 8 : 1;
      move(map, 2 ** Math.max(-1, Math.min(1, (-event.deltaY * lines) / 240)), shares(event.offsetX - MARGIN, event.offsetY - MARGIN));
    },
    { passive: false },
  );
  canvas.onpointerdown = (event) => {
    trail = Object.assign([[event.offsetX, event.offsetY]], { isLasso: event.shiftKey || map.view.zoom === 1 });
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = ({ offsetX: x, offsetY: y, clientX, clientY }) => {
    const point = trail || !map.name ? undefined : pointAt(map, panel, x, y);
    map.hovered = point === undefined ? null : { panel, point, x: clientX, y: clientY };
    showHovered(map);
    if (!trail) return;
    const [lastX, lastY] = trail.at(-1);
    trail.push([x, y]);
    if (!trail.isLasso) return move(map, 1, undefined, shares(x - lastX, y - lastY));
    const context = Object.assign(canvas.getContext("2d"), { strokeStyle: getComputedStyle(canvas).color, lineWidth: 1 });
    context.stroke(new Path2D(`M${lastX} ${lastY}L${x} ${y}`));
  };
  canvas.onpointerleave = () => showHovered(Object.assign(map, { hovered: null }));
  canvas.onpointerup = ({ offsetX: x, offsetY: y }) => {
    if (!trail) return;
    const { places, seen } = panel;
    const isClick = trail.every(([px, py]) => Math.hypot(px - x, py - y) < 5);
    const lassoed = () => (trail.isLasso ? [...seen.filter((at) => isInside(places[2 * at], places[2 * at + 1], trail))] : []);
    const picked = isClick ? [pointAt(map, panel, x, y)].filter((at) => at !== undefined) : lassoed();
    [trail, map.hovered] = [null, null];
    drawSoon(map);
    if (picked.length) map.onPick(picked);
  };
}

function create(root) {
  const panels = [...root.querySelectorAll("section")].map((section) => ({ section, canvas: section.querySelector("canvas") }));
  const map = { frame: root.querySelector(".map"), tip: root.querySelector("figure"), panels, pictured: [], view: { x: 0, y: 0, zoom: 1 } };
  const enlarge = (button) => (button.textContent = map.frame.classList.toggle("large") ? "Close" : "Enlarge");
  const actions = { in: () => move(map, 2), out: () => move(map, 0.5), all: () => move(map, 0), large: enlarge };
  root.querySelector("nav").onclick = ({ target }) => actions[target.name]?.(target);
  map.frame.onkeydown = ({ key }) => key === "Escape" && map.frame.classList.contains("large") && enlarge(root.querySelector("[name=large]"));
  if (!("saspScrolled" in window)) document.addEventListener("scroll", () => (window.saspScrolled = performance.now()), true);
  window.saspScrolled ??= 0;
  panels.forEach((panel) => listen(map, panel));
  new ResizeObserver(() => drawSoon(map)).observe(panels[0].canvas);
  return map;
}

// Returns whether anything changed.
function fill(panel, content) {
  const text = JSON.stringify(content);
  if (panel.text === text) return false;
  const { title, colours, palette, legend } = content;
  Object.assign(panel, { text, colours: bytes(colours), palette, legend });
  panel.section.querySelector("h4").textContent = title;
  panel.canvas.setAttribute("aria-label", `Map of the images: ${title}`);
  const items = legend.map(([name, colour]) => Object.assign(document.createElement("span"), { textContent: name, title: name, style: `--colour:${colour}` }));
  panel.section.querySelector(".legend").replaceChildren(...items);
  return true;
}

// Streamlit would join a pick with a request for thumbnails of the same moment, and tell only the courier.
function pick(map, send) {
  if (map.shelf) map.shelf.quietUntil = performance.now() + 2 * QUIET_MS;
  setTimeout(send, QUIET_MS);
}

export default function ({ parentElement: root, data, setTriggerValue }) {
  const map = (root.map ??= create(root));
  map.frame.style.setProperty("--height", `${data.height}px`);
  if (map.source !== data.xy) Object.assign(map, { source: data.xy, xy: new Uint16Array(bytes(data.xy).buffer), pictured: [], hovered: null });
  Object.assign(map, { name: data.name, lines: new Uint32Array(bytes(data.lines).buffer), onPick: (picked) => pick(map, () => setTriggerValue("picked", picked)) });
  if (data.name) map.shelf = Object.assign(shelfOf(data.name), { onArrival: () => drawSoon(map) });
  map.panels.forEach((panel, at) => {
    panel.section.hidden = !data.content[at];
    if (data.content[at]) fill(panel, data.content[at]);
  });
  // A drag of the slider sends the first panel alone.
  showPart(data, (contents) => fill(map.panels[0], contents[0]) && draw(map, map.panels.slice(0, 1)));
  draw(map);
}
