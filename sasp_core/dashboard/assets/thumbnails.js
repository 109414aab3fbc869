// The thumbnails of one map, which the map asks for and the courier fetches.
const MOST_KEPT = 3000;

function shelfOf(name) {
  if (window.saspShelf?.name !== name) window.saspShelf = { name, pictures: new Map(), wanted: [] };
  return window.saspShelf;
}

function shelve(shelf, point, caption, url) {
  const image = Object.assign(new Image(), { src: url, alt: caption, onload: () => shelf.onArrival?.() });
  shelf.pictures.set(point, image);
  if (shelf.pictures.size > MOST_KEPT) shelf.pictures.delete(shelf.pictures.keys().next().value);
}
