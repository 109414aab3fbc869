// A Plotly figure that is updated in place. Streamlit's own element rebuilds a changed figure from
// nothing and then draws it twice, which takes three times as long.
export default function ({ parentElement: root, data }) {
  const plot = root.querySelector(".sasp-live-chart");
  const { data: traces, layout } = JSON.parse(data);
  if (plot.source === data) return;
  const text = JSON.stringify(traces); // given the very same arrays, Plotly redraws only the layout
  if (plot.text !== text) plot.traces = traces;
  [plot.source, plot.text] = [data, text];
  plot.style.height = `${layout.height}px`;
  plot.draw = () => {
    if (!plot.isConnected) return;
    if (!window.Plotly) return setTimeout(() => plot.draw(), 50);
    const { color, fontFamily: family } = getComputedStyle(plot);
    const themed = { ...structuredClone(layout), width: plot.clientWidth, font: { color, family, size: 12 } };
    window.Plotly.react(plot, plot.traces, themed, { displayModeBar: false });
  };
  if (plot.observer) return void plot.draw();
  plot.observer = new ResizeObserver(() => plot.draw()); // it also fires once at the start
  plot.observer.observe(plot);
}
