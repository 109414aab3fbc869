"""The verifier against a naive check of every pair, on drawn datasets that are split and then changed."""

import csv
import itertools
import random
from dataclasses import dataclass

import numpy as np
import pytest

from sasp_core import audit, extend, repair, split
from sasp_core.codes import Code
from tests.builders import photo, write

TAU = 0.9


@dataclass
class Picture:
    """The truth about one file."""

    pixels: int
    vector: np.ndarray
    group: str
    frame: tuple[int, int] | None  # video and number
    is_test: bool
    has_label: bool


class World:
    def __init__(self, folder, seed):
        self.folder, self.root, self.out = folder, folder / "set", folder / "split"
        self.random, self.normal = random.Random(seed), np.random.default_rng(seed).standard_normal
        self.pictures, self.numbers = {}, itertools.count()
        self.test_share = self.random.choice([0, 0.15])
        self.options = {"embeddings": folder / "vectors.npz", "groups": folder / "groups.csv", "overlap": False}
        self.grow(self.random.randint(45, 70), videos=self.random.choice([0, 2, 3]))

    def grow(self, count, videos=0):
        draw = self.random.random
        for _ in range(videos):
            video, vector = next(self.numbers), self.normal(64)
            for number in range(self.random.randint(10, 12)):
                vector = vector + 0.25 * self.normal(64)
                self.pictures[f"train/v{video}_{number:03d}"] = Picture(
                    next(self.numbers), vector, "", (video, number), False, True
                )
        for _ in range(count):
            pixels, vector, number = next(self.numbers), self.normal(64), next(self.numbers)
            if (kind := draw()) < 0.2 and self.pictures:
                other = self.random.choice(list(self.pictures.values()))
                pixels, vector = (other.pixels, other.vector) if kind < 0.1 else (pixels, other.vector + 0.2 * vector)
            group, is_test = f"g{self.random.randrange(20)}" * (draw() < 0.4), draw() < self.test_share
            name = f"{'test' if is_test else 'train'}/p{number}x"
            self.pictures[name] = Picture(pixels, vector, group, None, is_test, draw() > 0.05)
        self.pictures[f"train/p{next(self.numbers)}x"] = Picture(
            next(self.numbers), self.normal(64), "g0", None, False, True
        )
        self.save()

    def rename(self):
        for name in self.random.sample([name for name, one in self.pictures.items() if not one.frame], 8):
            one = self.pictures.pop(name)
            one.is_test |= self.random.random() < 0.25
            self.pictures[f"{'test' if one.is_test else 'train'}/q{next(self.numbers)}x"] = one
        self.save()

    def edit(self):
        with (self.out / "folds.csv").open() as file:
            header, *rows = csv.reader(file)
        names = sorted({row[1] for row in rows})
        for row in self.random.sample(rows, 6):
            row[1] = self.random.choice([name for name in names if name != row[1]])
        write(self.out, {"folds.csv": "\n".join(map(",".join, [header, *rows]))})

    def save(self):
        for path in self.root.glob("*/*"):
            path.unlink()
        for name, one in self.pictures.items():
            label = f"{one.pixels % 2} 0.5 0.5 0.2 0.2" if one.has_label else "broken"
            write(self.root, {f"{name}.png": photo(one.pixels, (24, 24)), f"{name}.txt": label})
        names, pictures = [f"./{name}.png" for name in self.pictures], self.pictures.values()
        np.savez(self.options["embeddings"], names=names, vectors=[one.vector for one in pictures])
        rows = [f"{name},{one.group}" for name, one in zip(names, pictures, strict=True)]
        write(self.folder, {"groups.csv": "\n".join(["image,group", *rows])})

    def check(self, tau):
        """Compares an audit of the stored split with the truth. Returns its status."""
        found = audit(self.root, self.out, overlap=False)
        ours = found.existing.given.ours
        folds = {image[2:-4]: fold for image, fold in ours.folds.items()}
        sides = {
            name: "test" if one.is_test and folds[name] == "dropped" else folds[name]
            for name, one in self.pictures.items()
        }
        placed = {name: one for name, one in self.pictures.items() if sides[name] != "dropped"}
        exempt = {ours.dataset.images[row][2:-4] for row in np.flatnonzero(ours.scope_of_image != -1)}
        linked, divided, close = set(), set(), set()
        for (a, one), (b, other) in itertools.permutations(placed.items(), 2):
            if sides[a] == sides[b]:
                continue
            is_next = (
                one.frame and other.frame and one.frame[0] == other.frame[0] and abs(one.frame[1] - other.frame[1]) <= 2
            )
            if one.group and one.group == other.group:
                divided.add(one.group)
            if one.pixels == other.pixels or is_next or (one.group and one.group == other.group):
                linked.add((a, sides[a], sides[b]))
            cosine = one.vector @ other.vector / np.linalg.norm(one.vector) / np.linalg.norm(other.vector)
            if cosine > tau + 5e-4 and "dropped" not in (folds[a], folds[b]) and not {a, b} & exempt:
                close.add(a)
        strayed = {name for name, one in placed.items() if one.is_test and sides[name] != "test"}
        data = {one.code: one.data for one in found.findings}

        def images(code):
            return {image[2:-4] for image in data.get(code, {}).get("images", ())}

        assert {(row[0][2:-4], row[1], row[3]) for row in found.leak_rows(found.found.proven)} == linked
        assert set(data.get(Code.GROUPS_DIVIDED, {}).get("groups", ())) == divided
        assert (images(Code.TAU_BROKEN), images(Code.TEST_NOT_KEPT)) == (close, strayed)
        assert (found.status == "leaks") == bool(linked or close or strayed)
        assert all(self.pictures[name].is_test for name in exempt) or ours.record.cut
        return found.status

    def folds(self):
        found = audit(self.root, self.out, overlap=False).existing.given.ours.folds
        return {id(one): found[f"./{name}.png"] for name, one in self.pictures.items()}


@pytest.mark.parametrize("seed", range(25))
def test_the_verifier_agrees_with_a_check_of_every_pair(tmp_path, seed):
    world = World(tmp_path, seed)
    root, out, tau = world.root, world.out, TAU
    shape = world.random.choice([{"folds": 3}, {"folds": 2, "test": 0.2}, {"ratios": (70, 30)}])
    assert split(root, out, tau=tau, **shape, **world.options).status == world.check(tau) == "none_found"
    for step in world.random.sample(["grow", "rename", "edit", "grow", "rename"], 4):
        if step == "edit":
            world.edit()
            assert world.check(tau) in ("leaks", "incomplete")
            made, tau = repair(root, out, allow_uneven=True, overlap=False).split, 1
            out = world.out = made.write(tmp_path / "repaired")
        else:
            before = world.folds()
            world.grow(10) if step == "grow" else world.rename()
            assert world.check(tau) in ("leaks", "incomplete")
            made = extend(out, out=out, overwrite=True).split
            after = world.folds()
            assert all(after[one] in (fold, "test", "dropped") for one, fold in before.items() if fold != "dropped")
            assert all(after[one] == "test" for one, fold in before.items() if fold == "test")
        assert made.status == world.check(tau)
        assert made.status == "none_found" or (made.status == "likely" and tau == 1)  # a repair mends only proofs
