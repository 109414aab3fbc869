"""Every page acts on one current split, in a real Chromium."""

import shlex
import shutil
import sys
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

import sasp_core
from sasp_core.dashboard.state.workspace import file_stamp
from sasp_core.links.verdicts import set_verdict
from tests.browser import dashboard, url
from tests.builders import ROOT, own_vectors, photo, sasp, write
from tests.pages import downloaded, enter, go, header, needs_chromium, stat

pytestmark = needs_chromium


@pytest.fixture
def leaky(tmp_path):
    """Sixteen pictures, and two more that overlap across the split."""
    files = {f"{'val' if at % 4 == 0 else 'train'}/p{at}x.jpg": at for at in range(16)}
    ground = photo(99, (400, 240))
    root = write(
        tmp_path / "set",
        files | {"train/left.jpg": ground.crop((0, 0, 300, 240)), "val/right.jpg": ground.crop((100, 0, 400, 240))},
    )
    return {"dataset": root, "map": "PCA", **own_vectors(root)}


def run_shown(page):
    for line in page.get_by_test_id("stCode").inner_text().splitlines():
        assert sasp(*shlex.split(line)[1:]).returncode == 0, line


def test_a_repaired_split_is_current_and_audits_clean_after_download(page, address, leaky, tmp_path):
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(url(address, "Audit", **leaky))
    page.get_by_role("button", name="Repair this split").click()
    expect(use := page.get_by_role("button", name="Use the repaired split")).to_be_in_viewport(ratio=1)
    use.click()
    expect(page.get_by_text("has a proven link to training")).to_be_visible()
    go(page, "Tune")
    expect(page.get_by_text("The current split is still")).to_be_visible()
    go(page, "Dataset")
    page.get_by_role("link", name="Next: does its split leak?").click()
    expect(page.get_by_text("own split, repaired.")).to_be_visible()
    go(page, "Export")
    expect(page.get_by_text("The split, as a list")).to_be_visible()
    page.reload()
    expect(page.get_by_role("button", name="own split, repaired")).to_be_visible()
    saved = write(tmp_path / "saved", {name: downloaded(page, name) for name in ("folds.csv", "split.json")})
    assert not len(sasp_core.audit(leaky["dataset"], saved).leaks)
    folds = sasp_core.read_split(saved).folds
    assert sum(fold != image.split("/")[1] for image, fold in folds.items()) == 1
    run_shown(page)
    assert sasp_core.read_split(tmp_path / "set-split").folds == folds

    own_vectors(write(leaky["dataset"], {"train/newx.jpg": 50}))
    enter(page, "Or save both in a folder", tmp_path / "later")
    expect(page.get_by_test_id("stCode")).to_contain_text("later")
    page.get_by_text("Or add this dataset's new images").click()
    enter(page, "The earlier split's folder", saved)
    expect(page.get_by_role("button", name="saved, extended")).to_be_visible()
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("later holds this split")).to_be_visible()
    assert folds.items() < sasp_core.read_split(tmp_path / "later").folds.items()

    enter(page, "Or save both in a folder", saved)
    expect(page.get_by_text("saved holds another split")).to_be_visible()
    page.get_by_role("button", name="Replace").first.click()
    expect(page.get_by_text("saved holds this split")).to_be_visible()
    expect(header(page).first).to_have_text("Current: saved")
    assert sasp_core.read_split(saved).folds == sasp_core.read_split(tmp_path / "later").folds


def test_notes_and_commands_follow_the_screen_and_the_disk(page, address, leaky, tmp_path, monkeypatch):
    made = sasp_core.split(leaky["dataset"], folds=2, embeddings=leaky["embeddings"])
    first = made.partition.rows("fold1")[0], made.partition.rows("fold2")[0]
    set_verdict(*(made.sha256[row].decode() for row in first), "same")
    page.goto(url(address, "Export", use="tuned", folds=2, **leaky))
    expect(header(page).last).to_have_text("Your verdicts on 1 pair")
    page.get_by_role("radio", name="COCO").click()
    expect(page.get_by_label("Folder", exact=True)).to_have_value(str(tmp_path / "set-coco"))
    enter(page, "Folder", tmp_path / "mine")
    expect(page.get_by_test_id("stCode")).to_contain_text("mine")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("set-split holds this split")).to_be_visible()
    page.get_by_role("button", name="Write").click()
    expect(page.get_by_text("mine holds this split as 2")).to_be_visible()

    earlier = page.url
    page.goto(earlier.replace("folds=2", "folds=3"))
    expect(page.get_by_text("mine holds an export of another split")).to_be_visible()
    monkeypatch.setenv("SASP_HOME", str(tmp_path / "elsewhere"))
    run_shown(page)
    assert downloaded(page, "folds.csv") == (tmp_path / "set-split/folds.csv").read_bytes()
    assert (tmp_path / "mine/fold3/val/_annotations.coco.json").exists()
    page.reload()
    expect(page.get_by_text("set-split holds this split")).to_be_visible()
    expect(page.get_by_text("mine holds this split as 3")).to_be_visible()
    shutil.rmtree(tmp_path / "mine/fold2")
    page.reload()
    expect(page.get_by_text("mine holds an export that has lost fold2.")).to_be_visible()
    run_shown(page)
    page.goto(earlier)
    expect(page.get_by_text("mine holds an export of another split")).to_be_visible()


def test_a_verdict_that_a_saved_split_carries_can_be_withdrawn(page, address, leaky, tmp_path, monkeypatch):
    root, options = leaky["dataset"], {"embeddings": leaky["embeddings"]}
    with monkeypatch.context() as other_machine:
        other_machine.setenv("SASP_HOME", str(tmp_path / "elsewhere"))
        found = sasp_core.audit(root, **options)
        set_verdict(*found.analysis.features.sha256[[found.leaks.a[0], found.leaks.b[0]]].astype(str), "different")
        sasp_core.repair(root, out=tmp_path / "carried", **options)
    page.goto(url(address, "Audit", **leaky))
    page.get_by_role("button", name="Current:").click()
    enter(page, "A saved split, or a table", tmp_path / "carried")
    expect(page.get_by_text("None of the 5 held-out images")).to_be_visible()
    page.keyboard.press("Escape")
    page.get_by_role("radio", name="Your verdicts").click()
    page.get_by_role("button", name="Different").click()
    expect(page.get_by_text("is withdrawn. Leaks into training: 0 → 1")).to_be_visible()
    assert len(sasp_core.audit(root, tmp_path / "carried").leaks) == 1

    page.get_by_role("tab", name="Another dataset").click()
    enter(page, "Is this dataset in that training set?", root / "train")
    expect(page.get_by_role("button", name="Back to the current split")).to_be_visible()
    expect(page.get_by_text("1 of 5 held-out images leak")).to_be_visible()
    expect(against := header(page).filter(has_text="Audit checks against train")).to_be_visible()
    page.get_by_role("button", name="Current:").click()
    page.get_by_role("button", name="The dataset's own split").click()
    expect(page.get_by_text("set, the dataset's own split.")).to_be_visible()
    expect(against).to_have_count(0)


def test_export_judges_a_saved_split_by_all_that_is_known_now(page, address, leaky, tmp_path):
    root = leaky["dataset"]
    made = sasp_core.split(root, tmp_path / "saved", folds=2, resplit=True, embeddings=leaky["embeddings"])
    assert made.status == "none_found"
    parted = [made.dataset.images[made.partition.rows(fold)[0]] for fold in ("fold1", "fold2")]
    write(tmp_path, {"patients.csv": "image,group\n" + "".join(f"{image},Ada\n" for image in parted)})
    page.goto(url(address, "Export", split=tmp_path / "saved", against=root / "train", **leaky))
    expect(page.get_by_text("saved: no leak found.")).to_be_visible()
    page.goto(f"{page.url}&{urlencode({'groups': tmp_path / 'patients.csv'})}")
    expect(page.get_by_text("A score on this split may be too high")).to_be_visible()
    expect(page.get_by_text("no leak found")).to_have_count(0)
    page.get_by_role("button", name="See the proof").click()
    expect(page.get_by_text("Leaks: set, the split in saved.")).to_be_visible()

    page.goto(url(address, "Export", use="tuned", folds=2, resplit=True, overlap=False, **leaky))
    expect(page.get_by_text("no leak found, but shared pixels were not compared.")).to_be_visible()
    expect(page.get_by_role("link", name="Compare them in an audit")).to_be_visible()


def test_a_file_in_the_home_folder_is_read_again_when_it_changes(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    write(tmp_path, {"groups.csv": "one"})
    before = file_stamp("~/groups.csv")
    write(tmp_path, {"groups.csv": "another"})
    assert before and before != file_stamp("~/groups.csv")


# A server that takes any dataset for a large one, and matches no pixels until the file "go" exists.
HELD_BACK = """
import pathlib, time
from sasp_core.audits import first_proof
from sasp_core.dashboard.state import workspace
from sasp_core.links.sources import overlap
from streamlit.web import cli

def held_back(*arguments, find=overlap.find_overlaps):
    while not pathlib.Path("go").exists():
        time.sleep(0.1)
    return find(*arguments)

workspace._EMBEDDED_FIRST, first_proof.FEWEST_NEW, overlap.find_overlaps = 1, 1, held_back
cli.main()
"""


def test_tune_opens_while_the_proof_is_pending_and_export_waits(page, leaky, own_home, own_cache, tmp_path):
    app = ROOT / "app.py"
    command = [sys.executable, "-c", HELD_BACK, "run", str(app), "--server.headless=true", "--server.port"]
    with dashboard(command, cwd=tmp_path) as address:
        page.goto(url(address, "Tune", use="tuned", resplit=True, **leaky))
        # Counted, since the page that is being replaced may still be there.
        expect(page.get_by_text("Proof pending")).to_have_count(1)
        expect(stat(page, "Clusters")).to_have_text(["18"])
        go(page, "Export")
        expect(page.locator(".st-key-stop-evidence")).to_have_count(1)
        expect(page.get_by_test_id("stDownloadButton")).to_have_count(0)
        go(page, "Dataset")
        expect(page.get_by_text("A first proven leak")).to_be_visible()
        expect(page.locator("figcaption").first).to_have_text("./val/right.jpg in val")
        go(page, "Tune")
        expect(stat(page, "Clusters")).to_have_text(["18"])
        (tmp_path / "go").touch()
        expect(stat(page, "Clusters")).to_have_text(["17"])
        expect(page.get_by_text("Proof pending")).to_have_count(0)
