"""Starting the dashboard's server."""

import os
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import streamlit as st
from starlette.middleware import Middleware

from sasp_core.dashboard.server.origins import OwnPagesOnly, stop_address_lookups
from sasp_core.dashboard.server.paths import BasePath
from sasp_core.dashboard.server.place import Place
from sasp_core.dashboard.server.secret import announce
from sasp_core.dashboard.server.ticket import Ticket
from sasp_core.errors import DatasetError
from sasp_core.paths import user_path

DATASET_VARIABLE = "SASP_DATASET"


def app_file() -> Path:
    """Inside the package in a wheel, and at the top level in a checkout."""
    package = Path(__file__).parents[2]
    return next(path for path in (package / "site" / "app.py", package.parent / "app.py") if path.is_file())


def serve(dataset: Path | None, place: Place, *, browser: bool) -> None:
    if dataset:
        if not (dataset := user_path(dataset)).exists():
            raise DatasetError(f"{dataset} is not a folder.")
        os.environ[DATASET_VARIABLE] = str(dataset)
    ticket = Ticket()

    @asynccontextmanager
    async def lifespan(_: st.App) -> AsyncIterator[None]:
        """By now the port is ours."""
        announce(place.url)
        if place.public_url:
            print(f"It must lead to port {place.port} of {place.address}, where SASP listens.\n", flush=True)
        elif browser:
            threading.Thread(target=webbrowser.open, args=(ticket.issue(place.local_url),), daemon=True).start()
        yield

    stop_address_lookups()
    sys.argv = [str(app_file())]  # Streamlit reads .streamlit/config.toml beside the program that it names
    middleware = [Middleware(OwnPagesOnly, place.public_origin), Middleware(BasePath, place.base_path)]
    app = st.App(app_file(), lifespan=lifespan, routes=[ticket.route], middleware=middleware)
    with suppress(KeyboardInterrupt):  # the ordinary way to stop a server
        app.run(config=_options(place))


def _options(place: Place) -> dict[str, object]:
    """Neither the environment nor a config file can change these."""
    return {
        "server.address": place.address,
        "server.port": place.port,
        "server.baseUrlPath": "",  # BasePath has taken it off
        "server.allowedHosts": ["*"],  # OwnPagesOnly does the work of this and the next
        "server.enableXsrfProtection": False,
        "server.enableCORS": True,
        "server.corsAllowedOrigins": [place.public_origin] if place.public_origin else [],
        "server.showEmailPrompt": False,
        "server.fileWatcherType": "none",
        "browser.gatherUsageStats": False,
        "server.headless": True,  # Streamlit would open and print an address without the secret
        "logger.hideWelcomeMessage": True,
        "logger.level": "warning",
    }
