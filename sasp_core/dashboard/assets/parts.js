// The parts of the page that the slider can hand new content, by key.
const parts = (window.saspParts ??= new Map());

function showPart({ key, content }, show) {
  parts.set(key, show);
  show(content);
}

