// The curves under the slider, on its own scale. A gap is a τ that cannot give the folds.
function drawStrips(root, { taus, strips, min }) {
  const source = JSON.stringify([taus, strips, min]);
  if (root.strips === source) return;
  root.strips = source;
  const names = strips.map(({ name, remark, colour, ends }) => {
    const made = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
    const row = Object.assign(made("div"), { style: `color:${colour}` });
    row.append(made("b", name), made("small", ends[0]), made("span", remark), made("small", ends[1]));
    return row;
  });
  root.querySelector(".names").replaceChildren(...names);
  const gap = (Math.min(...taus.filter((_, at) => strips[0].heights[at] !== null)) - min) / (1 - min);
  Object.assign(root.querySelector(".gap"), { hidden: gap < 0.25, style: `width:${100 * gap}%` });
  root.querySelector(".strips div").innerHTML = strips
    .map(({ colour, heights }) => {
      const points = taus.flatMap((tau, at) => (heights[at] === null ? [] : [[(100 * (tau - min)) / (1 - min), 92 - 84 * heights[at]]]));
      const line = `M${points.join("L")}`;
      const area = `${line}V100H${points[0][0]}Z`;
      return `<svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true"><path d="${area}" fill="${colour}" opacity="0.15"/>
        <path d="${line}" fill="none" stroke="${colour}" stroke-width="2"/></svg>`;
    })
    .join("");
}
