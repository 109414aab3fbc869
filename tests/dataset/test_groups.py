import pytest

from sasp_core import SaspError, read_dataset
from sasp_core.dataset.structure.fold_table import read_fold_table
from sasp_core.dataset.structure.groups import read_groups
from sasp_core.dataset.structure.proposals import propose_groups
from sasp_core.settings import GroupSource
from tests.builders import write


@pytest.fixture
def dataset(tmp_path):
    return read_dataset(
        write(tmp_path / "set", {f"pics/{name}.jpg": at for at, name in enumerate(["a", "b", "c", "é"])})
    )


def groups_of(dataset, tmp_path, table, **options):
    return read_groups(dataset, GroupSource(str(write(tmp_path, {"groups.csv": table}) / "groups.csv"), **options))


@pytest.mark.parametrize(
    "table",
    [
        "image,group\npics/a.jpg,007\npics/b.jpg,7\npics/c.jpg,007\npics/é.jpg,7",
        "\ufeffField plots;\r\nSaved;2024\r\n\r\nIMAGE;Group\r\nPICS\\A;007\r\n;\r\nb;7\r\nC.JPG; "
        "007 \r\ne\u0301;7\r\n",
        "sep=;\nPlot;Picture\n007;a\n7;b\n007;c\n7;é".encode("cp1252"),
        "a.jpg\t007\nb.jpg\t7\nc.jpg\t007\né.jpg\t7".encode("utf-16"),
        ",filename,note,group\n0,a,x,007\n1,b,,7\n2,c,y,007\n3,é,z,7",
    ],
)
def test_a_table_however_saved_gives_the_same_groups(dataset, tmp_path, table):
    groups = groups_of(dataset, tmp_path, table)
    assert groups.name_of_image.tolist() == ["007", "7", "007", "7"]
    assert not groups.notices


def test_what_does_not_match_is_counted_and_named(dataset, tmp_path):
    notes = " ".join(map(str, groups_of(dataset, tmp_path, "image,group\na,1\nb,1\nzebra,2").notices))
    assert "2 of 4 images are in no group: ./pics/c.jpg, ./pics/é.jpg" in notes
    assert "line 4: no image is called 'zebra'" in notes


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("image,site,day\na,1,2", "Which is the group"),
        ("image,group\na,1\na,2", "line 3: a is in both"),
        ("image,group\na,north, upper", "more cells"),
        ("image,group\nx,1", "gives no image a group"),
        ("nothing here", "no column of image names"),
    ],
)
def test_an_ambiguous_table_names_the_cause(dataset, tmp_path, table, cause):
    with pytest.raises(SaspError, match=cause):
        groups_of(dataset, tmp_path, table)


def test_a_table_of_folds_may_spell_them_freely(dataset, tmp_path):
    write(tmp_path, {"f.csv": "File;Split\na;Training\nb;VALID\nc;val\na;test"})
    listed = read_fold_table(tmp_path / "f.csv", dataset)
    assert {name: rows.tolist() for name, rows in listed.rows_of_fold.items()} == {
        "train": [0],
        "val": [1, 2],
        "test": [0],
    }
    assert len(listed.unlisted) == 1


def test_recordings_are_proposed_with_their_counts(tmp_path):
    files = {
        f"{['train', 'val'][frame % 2]}/rec{name}_{frame:06d}.jpg": 0
        for name, count in zip("ABC", (5, 4, 3), strict=True)
        for frame in range(count)
    }
    dataset = read_dataset(write(tmp_path, files))
    (proposal,) = propose_groups(dataset)
    assert proposal.examples == ["recA (5)", "recB (4)", "recC (3)"]
    assert read_groups(dataset, proposal.source).sizes.tolist() == [5, 4, 3]


def test_classes_and_splits_are_never_proposed_and_a_source_is(tmp_path):
    files = {
        f"{part}/{name}/{name}_{at + 10 * (part == 'val')}.jpg": 0
        for part in ("train", "val")
        for name in ("cat", "dog")
        for at in range(3)
    }
    assert not propose_groups(read_dataset(write(tmp_path, files)))
    table = "image,source,label\n" + "\n".join(
        f"{name},lab{at % 3},{name.split('/')[1]}" for at, name in enumerate(files)
    )
    dataset = read_dataset(write(tmp_path, {"metadata.csv": table}))
    assert [proposal.source for proposal in propose_groups(dataset)] == [GroupSource(column="source")]
    assert not read_groups(dataset, GroupSource()).names


def test_an_unclosed_quote_is_named_and_a_note_of_several_lines_is_no_fault(dataset, tmp_path):
    groups = groups_of(dataset, tmp_path, 'image,group\na,1\nb,"2\nc,2\né,3\n')
    assert groups.name_of_image.tolist() == ["1", "", "", ""]
    assert "3 rows of groups.csv match no image: line 3: a quote is not closed" in str(groups.notices[0])
    assert not groups_of(dataset, tmp_path, 'image,group,note\na,1,"wet,\nand cold, too"\nb,2\nc,2\né,3').notices
