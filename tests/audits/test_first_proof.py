"""The leak that is shown before the model is loaded."""

import pytest

import sasp_core
from sasp_core.audits import first_proof
from sasp_core.links.verdicts import set_verdict
from tests.builders import own_vectors, photo, write


@pytest.fixture
def project(tmp_path, own_cache, monkeypatch):
    monkeypatch.setattr(first_proof, "FEWEST_NEW", 1)
    ground, files = photo(99, (400, 240)), {f"{'train' if at % 4 else 'val'}/p{at}x.jpg": at for at in range(16)}
    files |= {"train/left.jpg": ground.crop((0, 0, 300, 240)), "val/right.jpg": ground.crop((100, 0, 400, 240))}
    return {"dataset": (root := write(tmp_path / "set", files)), **own_vectors(root)}


def test_it_is_told_first_and_only_while_images_are_new(project):
    said = []
    found = sasp_core.audit(**project, tell=said.append, progress=lambda stage, *_: said.append(stage))
    (line,) = [one for one in said if "first proven leak" in one]
    assert "./val/right.jpg in val shares pixels with ./train/left.jpg in train" in line
    assert said.index(line) < said.index("Matching pixels") and found.leak_rows()[0][0] == "./val/right.jpg"
    sasp_core.audit(**project, tell=pytest.fail)


def test_a_pair_that_was_judged_different_is_not_told(project):
    features = sasp_core.analyse(**project, overlap=False).features
    rows = [features.dataset.row_of_image[name] for name in ("./train/left.jpg", "./val/right.jpg")]
    set_verdict(*features.sha256[rows].astype(str), "different")
    assert not len(sasp_core.audit(**project, tell=pytest.fail).leaks)
