"""Starting the dashboard's server."""

import os
import socket
import tempfile
import threading
import time
import webbrowser
from html import escape
from pathlib import Path

from sasp_core.dashboard.server.secret import announce
from sasp_core.errors import DatasetError, SaspError
from sasp_core.paths import user_path

DATASET_VARIABLE = "SASP_DATASET"
_FIRST_PORT = 8501

# These are in config.toml too. As flags, neither the environment nor another config file can loosen them.
_PRIVATE = (
    "--server.address=127.0.0.1",
    "--server.allowedHosts=localhost",
    "--server.allowedHosts=127.0.0.1",
    "--server.showEmailPrompt=false",
    "--server.fileWatcherType=none",
    "--browser.gatherUsageStats=false",
    "--server.headless=true",  # Streamlit would open and print an address without the secret
    "--logger.hideWelcomeMessage=true",
    "--logger.level=warning",
)


def app_file() -> Path:
    """Inside the package in a wheel, and at the top level in a checkout."""
    package = Path(__file__).parents[2]
    return next(path for path in (package / "site" / "app.py", package.parent / "app.py") if path.is_file())


def serve(dataset: Path | None, *, port: int | None, browser: bool) -> None:
    if dataset:
        if not (dataset := user_path(dataset)).exists():
            raise DatasetError(f"{dataset} is not a folder.")
        os.environ[DATASET_VARIABLE] = str(dataset)
    from streamlit.web.cli import main

    port = port or next((one for one in range(_FIRST_PORT, _FIRST_PORT + 100) if not _is_served(one)), _FIRST_PORT)
    if _is_served(port):  # whoever serves it must not be sent the secret
        raise SaspError(f"Port {port} is in use. Choose another with --port.")
    with tempfile.TemporaryDirectory(prefix="sasp-") as private:
        threading.Thread(target=_open_when_served, args=(port, Path(private) if browser else None), daemon=True).start()
        main(["run", str(app_file()), *_PRIVATE, f"--server.port={port}"], prog_name="streamlit")


def _is_served(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _open_when_served(port: int, private: Path | None) -> None:
    """Other accounts can read a browser's arguments, so it is sent to a private file that leads on."""
    while not _is_served(port):
        time.sleep(0.05)
    address = announce(port)
    if private:
        page = private / "open.html"
        page.write_text(f'<meta http-equiv="refresh" content="0;url={escape(address)}">', encoding="utf-8")
        webbrowser.open(page.as_uri())
