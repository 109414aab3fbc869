"""The one writer of results: it loses no file, whatever is in the folder and whenever it is stopped."""

import errno
import os
import random
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from sasp_core import SaspError, audit, export_split, read_split, repair, split
from sasp_core.demo import survey
from sasp_core.reports.run_report import write_report
from sasp_core.settings import Settings, TrainOptions
from sasp_core.splits.store.manifest import SPLIT
from sasp_core.storage.results import add_to_result, writing
from sasp_core.training.arms import create_comparison
from sasp_core.training.ownership import COMPARISON
from sasp_core.training.planning import create_run
from sasp_core.training.results import open_results
from sasp_core.training.runs import Run
from tests.builders import FIXTURES, own_vectors, photo, sasp, shapes, snapshot, tree, write

V1 = FIXTURES / "v1"
ERM = TrainOptions(eta=0)
MARKERS = {
    "split": "split.json",
    "export": "export.json",
    "run": "run.json",
    "audit": "audit.json",
    "report": "slices.csv",
    "comparison": "compare.json",
    "demo": "data.yaml",
}


@pytest.fixture
def root(tmp_path):
    files = {f"images/{at}x.png": photo(at, (24, 24)) for at in range(6)}
    files |= {f"labels/{at}x.txt": f"0 0.5 0.5 0.{at + 1} 0.2" for at in range(6)}
    return write(tmp_path / "ds", files | {"data.yaml": "names: [cat]"})


def folds(root, count=2, **options):
    return split(root, folds=count, overlap=False, **own_vectors(root), **options)


def named(root, names):
    """A split whose folds have these names."""
    rows = [f'{at}x.png,"{names[at % len(names)]}"' for at in range(6)]
    table = write(root.parent, {"table.csv": "\n".join(["image,fold", *rows])}) / "table.csv"
    return repair(root, table, overlap=False, **own_vectors(root)).split


@pytest.mark.parametrize("name", ["../ds", "..", "{root}", "a/b", "export.json", "split", "nul", "x" * 300, ".git"])
def test_no_name_of_a_fold_becomes_a_path(root, tmp_path, name):
    made = named(root, [name.format(root=root), "other"])
    before = tree(tmp_path)
    exported = export_split(made, "yolo", tmp_path / "out")
    run = create_run(made, tmp_path / "run", ERM)
    assert {name: one for name, one in tree(tmp_path).items() if not name.startswith(("out", "run"))} == before
    assert [(folder.parent, (folder / "data.yaml").exists()) for folder in exported.folders] == [
        (tmp_path / "out", True)
    ] * 2
    assert len(list(run.folder.glob("[!.]*/groups.json"))) == 2 and not (run.folder / "split/groups.json").exists()


@pytest.mark.parametrize(("format", "copy"), [("yolo", False), ("yolo", True), ("coco", True), ("folders", False)])
def test_an_overwrite_removes_its_own_stale_files_and_no_others(root, tmp_path, format, copy):
    export_split(named(root, ["fold1", "north", "south"]), format, out := tmp_path / "out", copy=copy)
    mine = {"fold1/labels/val/mine.txt": "a", "fold1/.git/HEAD": "b", "north/runs/best.pt": "c", "fold9/data.yaml": "d"}
    write(out, mine)
    notes = export_split(folds(root), "yolo", out, overwrite=True).notes
    export_split(folds(root), "yolo", fresh := tmp_path / "fresh")
    assert tree(out) == tree(write(fresh, mine)) and "north/runs" in notes[-1]


@pytest.mark.parametrize(
    "name",
    ["fold1/data.yaml", "fold1/labels/val/{stem}.txt", "fold1/images/val/{stem}.png", "fold2/images/val/new.png"],
)
def test_an_edited_file_or_an_added_image_stops_the_overwrite(root, tmp_path, name):
    export_split(made := folds(root), "yolo", out := tmp_path / "out", copy=True)
    name = name.format(stem=next((out / "fold1/labels/val").iterdir()).stem)
    before = tree(write(out, {name: b"my own work"}))
    with pytest.raises(SaspError, match=name):
        export_split(made, "yolo", out, overwrite=True)
    assert tree(out) == before


def test_a_file_edited_while_the_new_result_is_made_is_kept(root, tmp_path):
    export_split(made := folds(root), "yolo", out := tmp_path / "out")
    with pytest.raises(SaspError, match=r"data\.yaml"):
        export_split(made, "coco", out, overwrite=True, progress=lambda *_: write(out, {"fold1/data.yaml": "mine"}))
    assert (out / "fold1/data.yaml").read_text() == "mine"


def test_a_forged_record_and_a_linked_folder_lead_nowhere(root, tmp_path):
    export_split(made := folds(root), "yolo", out := tmp_path / "out")
    record = (out / ".sasp-export").read_text()
    fingerprint = snapshot(root)[root / "data.yaml"]
    write(out, {".sasp-export": record.replace("{", f'{{"../ds/data.yaml": "{fingerprint}",', 1)})
    before = tree(root)
    export_split(made, "yolo", out, overwrite=True)
    shutil.rmtree(out / "fold1")
    (out / "fold1").symlink_to(root)
    with pytest.raises(SaspError, match="fold1"):
        export_split(made, "yolo", out, overwrite=True)
    assert tree(root) == before


@pytest.mark.parametrize("link", ["image", "label", "folder", "chain"])
def test_an_export_that_the_dataset_links_into_is_refused(root, tmp_path, link):
    export_split(folds(root), "yolo", out := tmp_path / "out", copy=link != "chain")
    second = shutil.copytree(root, tmp_path / "second")
    (deep := second / "images/a/b").mkdir(parents=True)
    target = {"folder": out / "fold1/images/val", "label": next(out.glob("fold1/labels/val/*"))}.get(
        link, next(out.glob("fold1/images/val/*"))
    )
    (deep / f"linked{target.suffix}").symlink_to(os.path.relpath(target, deep))
    before = tree(out)
    with pytest.raises(SaspError, match="is a link to"):
        export_split(folds(second), "yolo", out, overwrite=True)
    assert tree(out) == before


def test_a_run_is_replaced_without_its_owners_files_or_the_checkpoint_it_starts_from(tmp_path):
    made, out = read_split(V1 / "split", V1 / "dataset"), shutil.copytree(V1 / "run", tmp_path / "run")
    write(out, {"fold1/weights.pt": "delivered", "fold1/tuned.pt": "mine", "fold7/notes.txt": "mine"})
    with pytest.raises(SaspError, match="which this command reads"):
        create_run(made, out, ERM.but(model=out / "fold1/weights.pt"), overwrite=True)
    create_run(made, out, ERM, ["fold2"], overwrite=True)
    assert sorted(name for name in tree(out) if name.startswith("fold") and "/" in name) == [
        "fold1/tuned.pt",
        "fold2/groups.json",
        "fold7/notes.txt",
    ]
    with pytest.raises(SaspError, match="fold1/data"):  # training would clear that folder
        create_run(made, write(out, {"fold1/data/mine.txt": "mine"}), ERM, overwrite=True)


@pytest.mark.parametrize("exists", [False, True])
def test_the_second_of_two_commands_with_one_folder_is_told(root, tmp_path, exists):
    made, out, second = folds(root, out=tmp_path / "split"), tmp_path / "out", []
    if exists:
        export_split(made, "folders", out)

    def meanwhile(stage, done, total):
        second.append(sasp("export", tmp_path / "split", "--format", "coco", "--out", out, "--overwrite"))

    export_split(made, "yolo", out, overwrite=True, progress=meanwhile)
    assert all(done.returncode == 2 and "Another command is writing" in done.stderr for done in second)
    assert second and (out / "fold1/data.yaml").exists()


def test_a_file_that_a_spreadsheet_holds_leaves_the_old_result_and_the_retry_works(root, tmp_path, monkeypatch):
    folds(root, out=(out := tmp_path / "out"))
    new, before, rename = folds(root, 3), tree(tmp_path), os.rename

    def refuse(source, target):
        if out / "folds.csv" in (Path(source), Path(target)):
            raise PermissionError(errno.EACCES, "It is in use", str(out / "folds.csv"))
        rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "rename", refuse)
        with pytest.raises(SaspError, match=r"left as it was.*folds\.csv.*Close any program"):
            new.write(out, overwrite=True)
    assert tree(tmp_path) == before
    assert read_split(new.write(out, overwrite=True)).folds == new.folds


def test_a_split_whose_overwrite_was_killed_still_opens(root, tmp_path):
    old = folds(root, out=tmp_path / "out")
    folds(root, 3, out=tmp_path / "new")
    script = (
        "import os, sys, sasp_core; split = sasp_core.read_split('new');"
        "sys.addaudithook(lambda e, a: e == 'os.rename' and str(a[0]).endswith('new/split.json') and os._exit(9));"
        "split.write('out', overwrite=True)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False).returncode == 9
    assert read_split(tmp_path / "out").folds == old.folds


def test_a_comparisons_table_is_never_written_over_its_owners_edit(tmp_path):
    out = write(tmp_path / "out", {"compare.json": {}})
    for text in ("one seed", "two seeds"):
        add_to_result(out, COMPARISON, {"table.csv": text})
    with pytest.raises(SaspError, match=r"table\.csv"):
        add_to_result(write(out, {"table.csv": "mine"}), COMPARISON, {"table.csv": "three seeds"})
    assert (out / "table.csv").read_text() == "mine"


class Steps:
    """Counts the changes that this process makes under a folder, and acts before one of them."""

    folder, count, at, action = None, 0, None, None

    @classmethod
    def hook(cls, event, args):
        if cls.folder is None or event not in ("open", "os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.symlink"):
            return
        path = str(args[event == "os.symlink"])
        is_ours = path.startswith(cls.folder) or (event in ("os.remove", "os.rmdir") and not Path(path).is_absolute())
        if is_ours and (event != "open" or args[2] & (os.O_WRONLY | os.O_RDWR)):
            cls.count += 1
            if cls.count == cls.at:
                cls.action(event)

    @classmethod
    @contextmanager
    def watching(cls, folder, at=None, action=None):
        cls.folder, cls.count, cls.at, cls.action = str(folder), 0, at, action
        try:
            yield
        finally:
            cls.folder = None


sys.addaudithook(Steps.hook)


def writers(name, root, rng, monkeypatch):
    """Two calls that write different results of one kind."""
    seeds = rng.sample(range(100), 2)
    splits = [folds(root, count, seed=seed) for count, seed in zip((3, 2), seeds, strict=True)]
    if name == "split":
        return [lambda out, one=one: one.write(out, overwrite=True) for one in splits]
    if name == "export":
        kinds = zip(splits, rng.sample(["yolo", "coco", "folders"], 2), (True, False), strict=True)
        return [lambda out, k=k: export_split(k[0], k[1], out, copy=k[2], overwrite=True) for k in kinds]
    if name == "run":
        return [lambda out, one=one: create_run(one, out, ERM, overwrite=True) for one in splits]
    if name == "audit":
        options = {"overwrite": True, "overlap": False, **own_vectors(root)}
        monkeypatch.setattr("sasp_core.reports.audit_report.report_html", lambda audit, _: audit.verdict[0])
        return [lambda out, one=one: audit(root, one, out=out, **options) for one in splits]
    if name == "report":
        results = open_results(Run(V1 / "run"), V1 / "dataset")
        monkeypatch.setattr("sasp_core.reports.run_report.render", lambda _, **values: values["part"])  # random ids
        return [
            lambda out, part=part: write_report(results, out, part=part, overwrite=True) for part in ("val", "test")
        ]
    if name == "comparison":
        options = shapes(other := root.parent / "shapes", 30)
        requests = [(Settings(seed=seed, **options), TrainOptions()) for seed in seeds]
        dataset = split(other, **options).dataset
        return [lambda out, r=r: create_comparison(dataset, *r, out, seeds=1, overwrite=True) for r in requests]
    monkeypatch.setattr(survey, "_frames", lambda: iter([("sea", "a", "a_001", photo(0, (24, 24)), "")]))
    return [None, survey.write_demo]


@pytest.mark.parametrize("name", MARKERS)
@pytest.mark.parametrize("replaces", [False, True])
def test_a_writer_stopped_at_any_step_leaves_the_old_or_the_new_and_the_retry_works(
    root, tmp_path, monkeypatch, name, replaces
):
    rng = random.Random(f"{name} {replaces}")
    write_old, write_new = writers(name, root, rng, monkeypatch)
    (start := tmp_path / "start").mkdir()
    if replaces and write_old:
        write_old(start / "out")
        write(start / "out", {"notes.txt": "mine", "fold1/mine.pt": "mine"})
    elif replaces:
        (start / "out").mkdir()
    place, killed = tmp_path / "place", tmp_path / "killed"

    def reset(source):
        shutil.rmtree(place, ignore_errors=True)
        shutil.copytree(source, place, symlinks=True)

    reset(start)
    with Steps.watching(place):
        write_new(place / "out")
    steps, old, new = Steps.count, tree(start), tree(place)
    assert steps > 5 and old != new

    def retry():
        if write_old or not (place / "out/data.yaml").exists():  # a finished demo is never replaced
            write_new(place / "out")
            assert tree(place) == new

    def interrupt(event):
        """What is on disk at this moment is what a kill would leave."""
        Steps.folder = None
        shutil.rmtree(killed, ignore_errors=True)
        shutil.copytree(place, killed, symlinks=True)
        raise KeyboardInterrupt if event == "os.symlink" else failure  # an export that may not link makes copies

    # A comparison is three runs, whose every step is tried, and takes a second to draft.
    for step in sorted(rng.sample(range(1, steps + 1), 12)) if name == "comparison" else range(1, steps + 1):
        failure = rng.choice([KeyboardInterrupt(), PermissionError(errno.EACCES, "It is in use")])
        reset(start)
        with Steps.watching(place, step, interrupt), suppress(KeyboardInterrupt, OSError, SaspError):
            write_new(place / "out")
        left = tree(place)
        if isinstance(failure, OSError):  # what cannot be deleted has to stay, until the retry
            left = {name: one for name, one in left.items() if ".partial" not in name}
        assert left in (old, new), f"step {step}"
        retry()
        reset(killed)
        visible = {name: one for name, one in tree(place).items() if ".partial" not in name}
        is_marked = (place / "out" / MARKERS[name]).exists()
        assert visible in (old, new) or not is_marked, f"a kill at step {step} leaves what passes for a result"
        retry()


def test_somebody_elses_files_with_a_results_names_are_never_replaced(root, tmp_path):
    made = folds(root)
    write(tmp_path, {"a/split.json": {"train": ["a"]}, "a/folds.csv": "x", "b/run.json": {}, "b/log.txt": "x"})
    before = tree(tmp_path)
    with pytest.raises(SaspError, match="holds other files"):
        made.write(tmp_path / "a", overwrite=True)
    with pytest.raises(SaspError, match="holds other files"):
        create_run(made, tmp_path / "b", ERM, overwrite=True)
    assert tree(tmp_path) == before


def test_a_damaged_result_can_be_made_again_by_following_the_advice(root, tmp_path):
    made = folds(root, out=(out := tmp_path / "out"))
    with pytest.raises(SaspError, match=r"split\.json\. Move it"):
        made.write(write(out, {"split.json": "{"}), overwrite=True)
    (out / "split.json").unlink()
    made.write(out, overwrite=True)
    assert read_split(made.write(write(out, {".sasp-split": "{"}), overwrite=True)).folds == made.folds


def test_an_export_without_a_record_loses_no_file(root, tmp_path):
    export_split(made := folds(root), "yolo", out := tmp_path / "out", copy=True)
    (out / ".sasp-export").unlink()
    before = tree(out)
    with pytest.raises(SaspError, match="Move it, or choose another folder"):
        export_split(made, "yolo", out, overwrite=True)
    assert tree(out) == before
    assert "still there" in export_split(made, "coco", out, overwrite=True).notes[-1]
    assert all(tree(out)[name] == one for name, one in before.items() if name != "export.json")


def test_repair_and_extend_claim_their_folder_before_they_work(root, tmp_path):
    made = folds(root, out=tmp_path / "split")
    with writing(tmp_path / "out", SPLIT, dataset=root) as output:
        for command in (("repair", root, "--split", tmp_path / "split"), ("extend", tmp_path / "split")):
            done = sasp(*command, "--out", tmp_path / "out", "--overwrite")
            assert (done.returncode, done.stdout, "Another command" in done.stderr) == (2, "", True)
        output.add(made.files())
    assert sasp("extend", tmp_path / "out", "--out", tmp_path / "out", "--overwrite").returncode == 0
