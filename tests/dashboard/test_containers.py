"""Archives, videos and scans on the pages."""

from playwright.sync_api import expect

from tests.browser import url
from tests.containers import archive, encoded
from tests.dashboard.test_every_page import ends_with
from tests.pages import go, needs_chromium, stat

pytestmark = needs_chromium


def test_an_uploaded_zip_is_split_and_exported(page, address, tmp_path):
    file = archive(tmp_path / "pets.zip", {f"{('cat', 'dog')[at % 2]}/{at}x.jpg": encoded(at) for at in range(10)})
    page.goto(url(address))
    page.get_by_role("button", name="Upload").click()
    page.locator("input[type=file]").set_input_files(file)
    ends_with(page, "Next: make a split")
    expect(stat(page, "Images")).to_have_text("10")
    expect(page.get_by_text("A zip file of the dataset")).to_be_hidden()
    go(page, "Export")
    page.get_by_role("button", name="Write").click()
    ends_with(page, "ready-to-train datasets")
    assert next(tmp_path.glob("pets.zip-folders/fold1/*/dog/3x.jpg")).read_bytes() == encoded(3)


def test_videos_show_their_frames_and_one_click_keeps_their_recordings_whole(page, address, data):
    page.goto(url(address, dataset=data / "media" / "videos", map="PCA"))
    ends_with(page, "3 recordings cut into clips")
    expect(page.get_by_text("44 frames of 10 videos, 2 a second")).to_be_visible()
    expect(page.locator(".sasp-gallery figcaption").first).to_have_text("fight: fi015.mp4#0")
    go(page, "Tune")
    page.get_by_role("button", name="Use fewer folds").click()
    expect(stat(page, "Fold sizes")).to_have_text("8 to 20")
    ends_with(page, "no leak found.")
