// Two scatter panels on plain canvases, which recolour 10,000 points in a few milliseconds without a GPU.
const MARGIN = 10;

function bytes(text) {
  const letters = atob(text);
  return new Uint8Array(letters.length).map((_, at) => letters.charCodeAt(at));
}

function isInside(x, y, polygon) {
  let inside = false;
  polygon.forEach(([x1, y1], at) => {
    const [x2, y2] = polygon.at(at - 1);
    if (y1 > y !== y2 > y && x < x1 + ((y - y1) * (x2 - x1)) / (y2 - y1)) inside = !inside;
  });
  return inside;
}

function mount(panel, xy, { title, colours, palette, legend }, onPick) {
  const canvas = panel.querySelector("canvas");
  const context = canvas.getContext("2d", { willReadFrequently: true });
  const colourOf = bytes(colours);
  const points = [...colourOf.keys()];
  const radius = Math.max(1.1, Math.min(4.5, 62 / Math.sqrt(points.length)));
  let width, height;
  const x = (at) => MARGIN + (xy[2 * at] / 65535) * (width - 2 * MARGIN);
  const y = (at) => MARGIN + (xy[2 * at + 1] / 65535) * (height - 2 * MARGIN);

  const draw = () => {
    ({ clientWidth: width, clientHeight: height } = canvas);
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    context.scale(devicePixelRatio, devicePixelRatio);
    context.globalAlpha = 0.85;
    for (const at of points) {
      context.fillStyle = palette[colourOf[at]];
      if (radius < 1.6) {
        context.fillRect(x(at) - radius, y(at) - radius, 2 * radius, 2 * radius);
      } else {
        context.beginPath();
        context.arc(x(at), y(at), radius, 0, 2 * Math.PI);
        context.fill();
      }
    }
  };

  let lasso = null;
  canvas.onpointerdown = (event) => {
    lasso = [[event.offsetX, event.offsetY]];
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!lasso) return;
    context.strokeStyle = getComputedStyle(canvas).color;
    context.beginPath();
    context.moveTo(...lasso.at(-1));
    context.lineTo(event.offsetX, event.offsetY);
    context.stroke();
    lasso.push([event.offsetX, event.offsetY]);
  };
  canvas.onpointerup = ({ offsetX, offsetY }) => {
    if (!lasso) return;
    const distance = (at) => Math.hypot(x(at) - offsetX, y(at) - offsetY);
    const isClick = lasso.every(([px, py]) => Math.hypot(px - offsetX, py - offsetY) < 5);
    const picked = isClick
      ? points.filter((at) => distance(at) < 14).sort((a, b) => distance(a) - distance(b)).slice(0, 1)
      : points.filter((at) => isInside(x(at), y(at), lasso));
    lasso = null;
    draw();
    if (picked.length) onPick(picked);
  };

  panel.querySelector("h4").textContent = title;
  canvas.setAttribute("aria-label", `Map of the images: ${title}`);
  panel.querySelector(".legend").replaceChildren(
    ...legend.map(([name, colour]) => {
      const item = Object.assign(document.createElement("span"), { textContent: name });
      item.style.setProperty("--colour", colour);
      return item;
    }),
  );
  panel.observer?.disconnect();
  panel.observer = new ResizeObserver(draw); // it also fires once at the start
  panel.observer.observe(canvas);
}

export default function ({ parentElement: root, data, setTriggerValue }) {
  root.querySelector(".panels").style.setProperty("--height", `${data.height}px`);
  const xy = new Uint16Array(bytes(data.xy).buffer);
  showPart(data, (panels) =>
    root.querySelectorAll("section").forEach((panel, at) => {
      panel.hidden = !panels[at];
      const content = JSON.stringify(panels[at]);
      if (panel.hidden || (panel.content === content && panel.xy === data.xy)) return;
      mount(panel, xy, panels[at], (picked) => setTriggerValue("picked", picked));
      [panel.content, panel.xy] = [content, data.xy];
    }),
  );
}
