"""Keeping Ultralytics off the network and out of users' folders. Call `isolate` before importing it."""

import importlib.util
import os
from pathlib import Path

from sasp_core.machine import usable_cores
from sasp_core.storage.files import write_whole
from sasp_core.storage.folders import home_folder


def private_folder() -> Path:
    return home_folder() / "ultralytics"


def isolate() -> None:
    # Ultralytics fetches a font for its plots even when offline. Any font will do, and Matplotlib comes with it.
    matplotlib = importlib.util.find_spec("matplotlib")
    assert matplotlib and matplotlib.origin
    font = Path(matplotlib.origin).parent / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf"
    for name in ("Arial.ttf", "Arial.Unicode.ttf"):
        if not (path := private_folder() / "Ultralytics" / name).exists():
            write_whole(path, font.read_bytes())
    os.environ.pop("ULTRALYTICS_API_KEY", None)
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false", NO_ALBUMENTATIONS_UPDATE="1")
    os.environ["YOLO_CONFIG_DIR"] = str(private_folder())
    os.environ.setdefault("OMP_NUM_THREADS", str(min(8, usable_cores())))  # Ultralytics would set 1

    import ultralytics.utils.torch_utils as torch_utils
    from ultralytics.utils import callbacks

    from sasp_core.training.backends.ultralytics.corrections import correct

    callbacks.add_integration_callbacks = lambda _: None  # analytics, uploads, and any installed tracker
    torch_utils.NUM_THREADS = int(os.environ["OMP_NUM_THREADS"])  # it would leave a core idle, even one of two
    correct()
