export default function ({ parentElement: root, data }) {
  const place = root.querySelector(".sasp-markup");
  showPart(data, (content) => {
    if (place.content !== content) place.innerHTML = place.content = content;
  });
}
