// Painting a panel of the map on a plain canvas, which needs no GPU: points, lines, and thumbnails where they fit.
const [MARGIN, MOST_CIRCLES, PICTURES_FROM_ZOOM, LEAK] = [12, 3000, 1.9, "#E0245E"];

function bytes(text) {
  const letters = atob(text);
  const values = new Uint8Array(letters.length);
  for (let at = 0; at < values.length; at++) values[at] = letters.charCodeAt(at);
  return values;
}

// Where each point lies in the panel, and which can be seen. The view's x and y are its top left, from 0 to 1.
function locate(panel, { xy, view }) {
  const { clientWidth: width, clientHeight: height } = panel.canvas;
  const [across, down] = [width - 2 * MARGIN, height - 2 * MARGIN].map((side) => side * view.zoom);
  if (panel.places?.length !== xy.length) [panel.places, panel.inside] = [new Float32Array(xy.length), new Uint32Array(xy.length / 2)];
  const { places, inside } = panel;
  let count = 0;
  for (let at = 0; at < inside.length; at++) {
    const x = (places[2 * at] = MARGIN + (xy[2 * at] / 65535 - view.x) * across);
    const y = (places[2 * at + 1] = MARGIN + (xy[2 * at + 1] / 65535 - view.y) * down);
    if (x >= 0 && x < width && y >= 0 && y < height) inside[count++] = at;
  }
  Object.assign(panel, { width, height, seen: inside.subarray(0, count) });
}

// Grey points, which have the palette's last colour, go under the others.
function eachPoint({ seen, colours, palette, places }, paint) {
  for (const isGrey of [true, false]) {
    for (const at of seen) if ((colours[at] === palette.length - 1) === isGrey) paint(places[2 * at], places[2 * at + 1], colours[at]);
  }
}

function paintCircles(panel, context) {
  const radius = Math.max(1.6, Math.min(4.5, 62 / Math.sqrt(panel.seen.length)));
  eachPoint(panel, (x, y, colour) => {
    context.fillStyle = panel.palette[colour];
    context.beginPath();
    context.arc(x, y, radius, 0, 2 * Math.PI);
    context.fill();
  });
}

// Many points are set pixel by pixel, which takes a few milliseconds for 100,000.
function paintPixels(panel, context) {
  const { width, height } = panel.canvas;
  const image = context.createImageData(width, height);
  const [pixels, ratio] = [new Uint32Array(image.data.buffer), devicePixelRatio];
  const side = Math.round((panel.seen.length > 40000 ? 1.4 : 2.2) * ratio);
  const inks = panel.palette.map((hex) => parseInt(hex.padEnd(9, "e").match(/\w\w/g).reverse().join(""), 16));
  eachPoint(panel, (x, y, colour) => {
    const [left, top] = [Math.min((x * ratio) | 0, width - side), Math.min((y * ratio) | 0, height - side)];
    for (let row = top; row < top + side; row++) for (let column = left; column < left + side; column++) pixels[row * width + column] = inks[colour];
  });
  context.putImageData(image, 0, 0);
}

// A leak's two images often lie on one spot, so one end gets a ring too.
function paintLines({ places, width, height }, context, lines) {
  const isFew = lines.length < 2000;
  Object.assign(context, { strokeStyle: LEAK, lineWidth: isFew ? 1.5 : 0.7, globalAlpha: isFew ? 0.9 : 0.4 });
  context.beginPath();
  for (let at = 0; at < lines.length; at += 2) {
    const [x, y, x2, y2] = [places[2 * lines[at]], places[2 * lines[at] + 1], places[2 * lines[at + 1]], places[2 * lines[at + 1] + 1]];
    if (Math.max(x, x2) < 0 || Math.min(x, x2) > width || Math.max(y, y2) < 0 || Math.min(y, y2) > height) continue;
    context.moveTo(x2, y2);
    context.lineTo(x, y);
    if (isFew && Math.hypot(x - x2, y - y2) < 8) context.moveTo(x + 7, y), context.arc(x, y, 7, 0, 2 * Math.PI);
  }
  context.stroke();
  context.globalAlpha = 1;
}

// As many as fit without overlapping. Those of the last frame go first, so that pictures stay put as the view moves.
function choosePictured({ seen, places, width, height, colours, palette }, earlier, side) {
  const cell = side / 4;
  const columns = Math.ceil(width / cell) + 10;
  const [isTaken, chosen] = [new Uint8Array(columns * (Math.ceil(height / cell) + 10)), []];
  const offer = (at) => {
    const [x, y] = [places[2 * at], places[2 * at + 1]];
    const place = (((y / cell) | 0) + 4) * columns + ((x / cell) | 0) + 4;
    if (!(x >= 0 && x < width && y >= 0 && y < height) || isTaken[place]) return;
    for (let row = -3; row <= 3; row++) isTaken.fill(1, place + row * columns - 4, place + row * columns + 5);
    chosen.push(at);
  };
  earlier.forEach(offer);
  for (const at of seen) if (colours[at] < palette.length - 1) offer(at);
  seen.forEach(offer);
  return chosen;
}

function paintPictures(panel, context, { pictured, side, shelf }) {
  for (const at of pictured) {
    const image = shelf.pictures.get(at);
    if (!image?.naturalWidth) continue;
    const [width, height] = [image.width, image.height].map((one) => (one * (side - 6)) / Math.max(image.width, image.height));
    const [x, y] = [panel.places[2 * at] - width / 2, panel.places[2 * at + 1] - height / 2];
    context.fillStyle = panel.palette[panel.colours[at]];
    context.fillRect(x - 3, y - 3, width + 6, height + 6);
    context.drawImage(image, x, y, width, height);
  }
}

function paint(panel, map) {
  const { canvas } = panel;
  [canvas.width, canvas.height] = [panel.width * devicePixelRatio, panel.height * devicePixelRatio];
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.scale(devicePixelRatio, devicePixelRatio);
  (panel.seen.length > MOST_CIRCLES ? paintPixels : paintCircles)(panel, context);
  paintLines(panel, context, map.lines);
  if (map.pictured.length) paintPictures(panel, context, map);
}
