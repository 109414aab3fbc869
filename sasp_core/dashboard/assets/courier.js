// Asks the page for the thumbnails that the map wants now, a batch at a time.
const [BATCH, PATIENCE_MS] = [24, 4000];

export default function ({ data, setStateValue }) {
  const shelf = shelfOf(data.name);
  for (const picture of data.pictures) shelve(shelf, ...picture);
  const again = () => {
    clearTimeout(shelf.waiting);
    shelf.waiting = null;
    shelf.fetch();
  };
  shelf.fetch = () => {
    const points = shelf.wanted.filter((point) => !shelf.pictures.has(point)).slice(0, BATCH);
    if (shelf.waiting || !points.length || shelf !== window.saspShelf) return;
    if (performance.now() < shelf.quietUntil) return void (shelf.waiting = setTimeout(again, 100));
    shelf.sent = Math.max(Date.now(), (shelf.sent ?? 0) + 1);
    shelf.waiting = setTimeout(again, PATIENCE_MS);
    setStateValue("wanted", { name: shelf.name, id: shelf.sent, points });
  };
  if (!shelf.waiting || data.answered === shelf.sent) again();
  return () => (shelf.fetch = () => {});
}
