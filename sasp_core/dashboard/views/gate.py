"""Letting only the owner in: by the secret in the address, and after that by a cookie."""

import hmac

import streamlit as st

from sasp_core.dashboard.server.secret import announce, token
from sasp_core.dashboard.widgets import ui

_REMEMBERED = 30 * 24 * 3600


def _matches(given: str | None, wanted: str) -> bool:
    return hmac.compare_digest((given or "").encode(errors="replace"), wanted.encode(errors="replace"))


def require_owner() -> None:
    """The page ends here for anybody else."""
    port = st.get_option("server.port")
    announce(port)  # under `streamlit run`, this is the first of our code to run
    # Cookies ignore ports, so each server has its own name. The value is not the secret, which may be any text.
    name, value = f"sasp-{port}", hmac.new(token().encode(errors="replace"), b"cookie", "sha256").hexdigest()
    has_cookie, given = _matches(st.context.cookies.get(name), value), st.query_params.pop("token", None)
    given = given or st.session_state.get("typed-token", "").strip().rpartition("token=")[2]
    if has_cookie or _matches(given, token()):
        st.session_state["is-owner"] = True
    if not st.session_state.get("is-owner"):
        ui.title("This dashboard is private")
        ui.note(
            "Open the address that SASP printed in the terminal when it started. It holds a secret, which this browser "
            "then remembers.",
            "error" if given else "info",
            headline="That is not its secret" if given else "",
        )
        st.text_input("Or paste that address here", type="password", key="typed-token", width=420)
        st.stop()
    if not has_cookie:
        script = f'document.cookie = "{name}={value}; path=/; max-age={_REMEMBERED}; SameSite=Strict"'
        st.container(key="cookie").html(f"<script>{script}</script>", unsafe_allow_javascript=True)
