"""The Duplicates view of the Dataset page."""

from playwright.sync_api import expect

from tests.browser import url
from tests.builders import own_vectors, photo, write
from tests.pages import downloaded, needs_chromium


@needs_chromium
def test_conflicts_come_first_and_the_list_can_be_downloaded(page, address, tmp_path):
    files = {f"cat/{at}{copy}.png": photo(at) for at in range(9) for copy in "ab"}
    root = write(tmp_path / "set", files | {"cat/x&amp;.png": 20, "dog/y.jpg": 20})
    page.goto(url(address, dataset=root, overlap=False, **own_vectors(root)))
    page.get_by_role("tab", name="Duplicates").click()
    expect(page.get_by_text("10 of 20 images are spare copies.")).to_be_visible()
    first = page.locator(".sasp-copies .set").first
    for words in ("Labels disagree", "x&amp;.png", "dog"):
        expect(first).to_contain_text(words)
    one, other = (first.locator("img").nth(at).bounding_box() for at in (0, 1))
    assert one["y"] == other["y"] and one["x"] < other["x"]
    expect(page.get_by_text("Page 1 of 2, for 10 in all")).to_be_visible()
    assert len(downloaded(page, "duplicates.csv").splitlines()) == 21
