// A Plotly figure that is updated in place. Streamlit's own element rebuilds a changed figure from
// nothing and then draws it twice, which takes three times as long.

// The line at τ lies over the figure, since Plotly takes as long to move a line as to draw a chart.
function placeMarker(marker, plot) {
  marker.hidden = plot.tau === null || !plot._fullLayout;
  if (marker.hidden) return;
  const { _size: area, xaxis } = plot._fullLayout;
  const left = area.l + xaxis.c2p(plot.tau);
  Object.assign(marker.style, { left: `${left}px`, top: `${area.t}px`, height: `${area.h}px` });
  marker.classList.toggle("leftwards", left > area.l + 0.85 * area.w);
  marker.firstChild.textContent = `τ ${plot.tau.toFixed(3)}`;
}

function show(root, { heading, remark, figure, tau }) {
  const [plot, marker] = [".sasp-live-chart", ".sasp-marker"].map((name) => root.querySelector(name));
  plot.tau = tau;
  root.querySelectorAll("h3 span").forEach((span, at) => (span.textContent = [heading, remark][at]));
  if (plot.figure === figure) return placeMarker(marker, plot);
  plot.figure = figure;
  const { data: traces, layout } = JSON.parse(figure);
  plot.style.height = `${layout.height}px`;
  plot.draw = () => {
    if (!plot.isConnected) return;
    if (!window.Plotly) return setTimeout(() => plot.draw(), 50);
    const { color, fontFamily: family } = getComputedStyle(plot);
    const themed = { ...structuredClone(layout), width: plot.clientWidth, font: { color, family, size: 12 } };
    window.Plotly.react(plot, traces, themed, { displayModeBar: false }).then(() => placeMarker(marker, plot));
  };
  if (plot.observer) return void plot.draw();
  plot.observer = new ResizeObserver(() => plot.draw()); // it also fires once at the start
  plot.observer.observe(plot);
}

export default function ({ parentElement: root, data }) {
  showPart(data, (content) => show(root, content));
}
