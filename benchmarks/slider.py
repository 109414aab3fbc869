"""The dashboard in Chromium: its first paint, and the time from a step of the slider to drawn charts."""

import statistics
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Page

from benchmarks.measure import row, shown, timed_row
from benchmarks.synthetic import clustered_vectors, labelled, write_images, write_yolo_labels
from tests.browser import chromium, dashboard, url

# The milliseconds from the last input until a frame after the drawn histogram shows that τ.
_DRAG = """async (input, taus) => {
  const frame = () => new Promise(requestAnimationFrame);
  const lines = document.querySelectorAll(".st-key-leakage .sasp-marker");
  let start;
  for (const tau of taus) {
    start = performance.now();
    input.value = tau;
    input.dispatchEvent(new Event("input"));
    if (taus.length > 1) await frame();
  }
  const mark = `τ ${taus.at(-1).toFixed(3)}`;
  while ([...lines].some((line) => line.textContent !== mark)) await frame();
  await frame();
  return performance.now() - start;
}"""


# The milliseconds between frames, while the wheel turns in and out again.
_ZOOM = """async (canvas) => {
  const times = [];
  for (let step = 0; step < 80; step++) {
    const start = performance.now();
    canvas.dispatchEvent(new WheelEvent("wheel", { deltaY: step < 40 ? -15 : 15, clientX: 700, clientY: 450 }));
    await new Promise(requestAnimationFrame);
    times.push(performance.now() - start);
  }
  return times;
}"""


def _drag(page: Page, address: str, folder: Path, count: int, limit: float) -> None:
    dataset = labelled(count, 10, folder / str(count))
    write_images(dataset)
    write_yolo_labels(dataset)
    np.savez(vectors := folder / f"{count}.npz", np.array(dataset.images), clustered_vectors(count))
    page.goto(url(address, "Tune", dataset=dataset.root, embeddings=vectors, overlap=False, map="PCA"))
    page.locator(".st-key-leakage .sasp-marker").wait_for(timeout=900_000)
    page.get_by_text("Just above τ").wait_for()
    slider, times = page.get_by_role("slider"), []
    for tau in np.arange(0.99, 0.868, -0.006).round(3).tolist():
        page.wait_for_timeout(300)
        times.append(slider.evaluate(_DRAG, [tau]) / 1000)
    timed_row(
        f"Slider to drawn charts, {count:,} images",
        statistics.median(times),
        limit,
        more=f", at worst {shown(max(times))}",
    )
    lag = slider.evaluate(_DRAG, np.arange(0.88, 0.999, 0.002).round(3).tolist()) / 1000
    steps = lag / statistics.median(times)
    row(
        f"Lag after a fast drag over 60 values, {count:,} images",
        shown(lag),
        "no backlog: ratio ≤ 3",
        steps <= 3,
        "one step",
        steps,
    )
    _zoom(page, count)


def _zoom(page: Page, count: int) -> None:
    page.get_by_role("button", name="Enlarge").click()
    start = time.perf_counter()
    page.locator(".map:not([data-pictures='0'])").wait_for()
    timed_row(f"From Enlarge to the map's first pictures, {count:,} images", time.perf_counter() - start, 1)
    frames = page.locator(".map canvas").first.evaluate(_ZOOM)
    worst = f", at worst {max(frames):.0f} ms"
    timed_row(f"A frame of zooming the map, {count:,} images", statistics.median(frames) / 1000, 0.034, more=worst)


def run(folder: Path) -> None:
    with chromium() as browser, dashboard() as address:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        start = time.perf_counter()
        page.goto(url(address))
        page.get_by_role("button", name="Try the demo").wait_for()
        timed_row("First paint, on a fresh server", time.perf_counter() - start, 3)
        _drag(page, address, folder, 10_000, 0.1)
        _drag(page, address, folder, 100_000, 0.6)
