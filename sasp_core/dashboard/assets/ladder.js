// The ladder's markup comes escaped from the report's template. A click on a rung tells the page which.
export default function ({ parentElement: root, data, setTriggerValue }) {
  const holder = root.querySelector(".sasp-ladder-holder");
  if (holder.source !== data) holder.innerHTML = holder.source = data;
  holder.onclick = ({ target }) => {
    const rung = target.closest("button")?.dataset.rung;
    if (rung !== undefined) setTriggerValue("rung", Number(rung));
  };
}
