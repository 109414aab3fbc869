"""Archives that are dropped on the Dataset page. They are kept, since the splits that are made of them name them."""

import hashlib
from pathlib import Path

from sasp_core.storage.files import write_whole
from sasp_core.storage.folders import home_folder, portable


def kept(name: str, content: memoryview) -> Path:
    """Where the file now lies. Other content under the same name gets another folder."""
    path = home_folder() / "uploads" / hashlib.sha256(content).hexdigest()[:12] / portable(name)
    if not path.exists():
        write_whole(path, content)
    return path
