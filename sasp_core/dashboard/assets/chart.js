// A Plotly figure that is updated in place. Streamlit's own element rebuilds a changed figure from
// nothing and then draws it twice, which takes three times as long.
const AT_ONCE = { transition: { duration: 0 }, frame: { duration: 0, redraw: false } };

// The line at τ lies over the figure, since Plotly takes as long to move a line as to draw a chart.
function placeMarker(line, plot, marker) {
  const { _size: area, xaxis } = plot._fullLayout;
  if (!marker) return;
  line.hidden = marker.tau < xaxis.range[0];
  const [left, top] = [area.l + xaxis.c2p(marker.tau), area.t + (1 - marker.level) * area.h];
  Object.assign(line.style, { left: `${left}px`, top: `${top}px`, height: `${marker.level * area.h}px` });
  line.classList.toggle("leftwards", marker.is_left);
  line.firstChild.textContent = `τ ${marker.tau.toFixed(3)}`;
}

// Draws the latest content. Where only heights differ, the axes and the legend are left alone.
async function draw(plot, line) {
  while (!window.Plotly) await new Promise((resume) => setTimeout(resume, 50));
  if (!plot.isConnected) return;
  const { figure, marker } = plot.content;
  const { data: traces, layout } = JSON.parse(figure);
  const heights = traces.map(({ y, customdata }) => ({ y, customdata }));
  const frame = JSON.stringify([plot.look, layout, traces.map(({ y, customdata, ...rest }) => rest)]);
  let moving;
  if (plot.frame !== frame || (plot.figure !== figure && !layout.yaxis.range)) {
    await window.Plotly.react(plot, traces, { ...layout, ...structuredClone(plot.look) }, { displayModeBar: false });
  } else if (plot.figure !== figure) {
    moving = window.Plotly.animate(plot, { data: heights }, AT_ONCE);
    await new Promise(requestAnimationFrame); // in which Plotly draws them
  }
  [plot.frame, plot.figure] = [frame, figure];
  placeMarker(line, plot, marker);
  await moving;
}

export default function ({ parentElement: root, data }) {
  const [plot, line] = [".sasp-live-chart", ".sasp-marker"].map((name) => root.querySelector(name));
  const drawNext = () => (plot.busy = Promise.resolve(plot.busy).then(() => draw(plot, line)).catch(console.error));
  const measure = () => {
    const { color, fontFamily: family } = getComputedStyle(plot);
    plot.look = { width: plot.clientWidth, font: { color, family, size: 12 } };
  };
  measure();
  plot.style.height = `${JSON.parse(data.content.figure).layout.height}px`;
  showPart(data, (content) => {
    root.querySelectorAll("h3 span").forEach((span, at) => (span.textContent = [content.heading, content.remark][at]));
    plot.content = content;
    drawNext();
  });
  if (plot.observer) return;
  plot.observer = new ResizeObserver(() => {
    measure();
    drawNext();
  });
  plot.observer.observe(plot);
}
