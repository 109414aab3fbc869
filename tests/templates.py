"""Sets of pictures that are all different, although their pixels line up: one template, pattern or background."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from tests.builders import photo


def _words(rng, count):
    return " ".join("".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz"), rng.integers(3, 9))) for _ in range(count))


def form(rng):
    draw = ImageDraw.Draw(image := Image.new("RGB", (620, 800), "white"))
    draw.text((150, 30), "APPLICATION FOR A PERMIT", "black", font_size=26)
    for line, label in enumerate(["Name", "Street", "Town", "Employer", "Position", "Vehicle", "Purpose", "Signed"]):
        top = 100 + 70 * line
        draw.text((40, top + 12), label, "black", font_size=20)
        draw.rectangle((170, top, 580, top + 46), outline="black", width=2)
        draw.text((180, top + 12), _words(rng, rng.integers(1, 4)), "navy", font_size=18)
    for line in range(4):
        draw.text((40, 680 + 22 * line), _words(np.random.default_rng(line), 10), "black", font_size=14)
    return image


def scanned_form(rng):
    shift = tuple(rng.integers(-12, 13, 2).tolist())
    return form(rng).rotate(rng.uniform(-1.5, 1.5), Image.Resampling.BICUBIC, translate=shift, fillcolor="white")


def chart(rng):
    draw = ImageDraw.Draw(image := Image.new("RGB", (640, 480), "white"))
    draw.text((220, 14), "Monthly rainfall (mm)", "black", font_size=20)
    for step in range(11):
        x, y = 70 + 53 * step, 420 - 37 * step
        draw.line((x, 50, x, 420), "silver")
        draw.line((70, y, 600, y), "silver")
        draw.text((x - 14, 430), str(2000 + step), "black", font_size=14)
        draw.text((34, y - 8), str(10 * step), "black", font_size=14)
    draw.rectangle((70, 50, 600, 420), outline="black", width=2)
    draw.line(
        list(zip(np.linspace(70, 600, 30), (235 + rng.normal(0, 25, 30).cumsum()).clip(55, 415), strict=True)),
        "blue",
        3,
    )
    return image


def checkerboard(rng):
    y, x = np.indices((480, 480)) + rng.integers(100, size=(2, 1, 1))
    side, (dark, light) = rng.integers(24, 48), (rng.integers(60), rng.integers(190, 255))
    board = Image.fromarray(np.where((x // side + y // side) % 2, dark, light).astype(np.uint8))
    return board.rotate(rng.uniform(-20, 20), Image.Resampling.BICUBIC).crop((80, 80, 400, 400)).convert("RGB")


def fabric(rng):
    y, x = np.indices((256, 256)) + rng.integers(1000, size=(2, 1, 1))
    threads = rng.normal(0, 5, (256, 1)) + rng.normal(0, 5, 256)
    motif = threads + np.asarray(photo(7, (28, 28)).convert("L"), float)[y % 28, x % 28]
    return Image.fromarray(
        (motif + 25 * np.sin(x * np.pi / 7) + rng.normal(0, 6, x.shape)).clip(0, 255).astype(np.uint8)
    )


def digit(rng):
    image = Image.new("L", (112, 112))
    ImageDraw.Draw(image).text(
        (56, 56),
        str(rng.integers(3)),
        255,
        anchor="mm",
        font_size=int(rng.integers(80, 110)),
        stroke_width=int(rng.integers(4)),
    )
    return image.rotate(rng.uniform(-15, 15)).filter(ImageFilter.GaussianBlur(2)).reduce(4)


def fixed_camera(rng):
    image = photo(0, (320, 240))
    image.paste(photo(int(rng.integers(1, 10**6)), (40, 40)), tuple(rng.integers(10, 190, 2).tolist()))
    return Image.fromarray(
        (np.asarray(image) * rng.uniform(0.9, 1.1) + rng.normal(0, 2, (240, 320, 3))).clip(0, 255).astype(np.uint8)
    )


def circuit_board(rng):
    """One design, placed anew under the camera each time, with its own serial number and blemishes."""
    design, draw = np.random.default_rng(0), ImageDraw.Draw(image := Image.new("RGB", (640, 480), (20, 90, 40)))
    for x, y, length in design.integers((20, 20, 30), (560, 440, 160), (90, 3)).tolist():
        draw.line((x, y, x + length, y, x + length, y + length // 2), (60, 150, 80), 3)
    for x, y, side in design.integers((20, 20, 14), (580, 420, 50), (30, 3)).tolist():
        draw.rectangle((x, y, x + side, y + side * 2 // 3), "black", "silver", 2)
    draw.rectangle((400, 400, 600, 450), "white")
    draw.text((410, 408), str(rng.integers(10**8, 10**9)), "black", font_size=32)
    for x, y in rng.integers(40, 440, (2, 2)).tolist():
        draw.circle((x, y), 12, "silver")
    return image.rotate(
        rng.uniform(-2, 2),
        Image.Resampling.BICUBIC,
        translate=tuple(rng.integers(-8, 9, 2).tolist()),
        fillcolor=(20, 90, 40),
    )


def road_sign(rng):
    """One design, each time in another place and light, and as small as a dashboard camera sees it."""
    image, (x, y), radius = (
        photo(int(rng.integers(1, 10**6)), (140, 140)),
        rng.integers(66, 75, 2),
        rng.integers(52, 62),
    )
    draw = ImageDraw.Draw(image)
    draw.circle((x, y), radius, "white", "firebrick", radius // 4)
    draw.text((x, y), "70", "black", anchor="mm", font_size=radius, stroke_width=1)
    light = rng.uniform(0.4, 1.1)
    return image.filter(ImageFilter.GaussianBlur(2)).reduce(4).point(lambda value: value * light)


def notice(rng):
    """One printed design, sharp and large, at any angle and each time in front of something else."""
    draw = ImageDraw.Draw(board := Image.new("RGBA", (300, 280), "white"))
    for line, text in enumerate(
        ("NO PARKING", "MONDAY TO FRIDAY", "EXCEPT FOR PERMIT", "HOLDERS OF ZONE B", "TOW AWAY")
    ):
        draw.text((14, 20 + 50 * line), text, "black", font_size=28, stroke_width=1)
    board, image = (
        board.rotate(rng.uniform(-12, 12), Image.Resampling.BICUBIC, expand=True),
        photo(rng.integers(10**6), (100, 100)),
    )
    (image := image.resize((420, 420), Image.Resampling.BICUBIC)).paste(
        board, tuple(rng.integers(20, 70, 2).tolist()), board
    )
    return image


def lens(rng):
    """A haze in one round field of view, as behind a cataract."""
    y, x = np.indices((384, 384)) / 192 - 1
    haze = rng.uniform(120, 220, 3) + (rng.normal(0, 15, 3) * x[..., None] + rng.normal(0, 15, 3) * y[..., None])
    rim = np.clip((1 - np.hypot(x, y)) * 12, 0, 1)[..., None]
    return Image.fromarray((haze * rim).clip(0, 255).astype(np.uint8))


TEMPLATES = (
    form,
    scanned_form,
    chart,
    checkerboard,
    fabric,
    digit,
    fixed_camera,
    circuit_board,
    road_sign,
    notice,
    lens,
)
