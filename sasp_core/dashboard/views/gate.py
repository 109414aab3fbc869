"""Letting only the owner in: by the secret in the address, and after that by a cookie."""

import hmac

import streamlit as st

from sasp_core.dashboard.server.origins import stop_address_lookups
from sasp_core.dashboard.server.place import LOOPBACK, Place
from sasp_core.dashboard.server.secret import announce, matches, token
from sasp_core.dashboard.widgets import ui

_REMEMBERED = 30 * 24 * 3600


def _stand_in_for_the_launcher() -> None:
    """Under `streamlit run`, this is the first of our code to run."""
    stop_address_lookups()
    base_path = f"/{st.get_option('server.baseUrlPath').strip('/')}".rstrip("/")
    announce(Place(st.get_option("server.address") or LOOPBACK, st.get_option("server.port"), base_path).url)


def _has_cookie(value: str) -> bool:
    """`st.context.cookies` keeps one to a name, which may be an older server's, for a wider path."""
    cookies = ";".join(st.context.headers.get_all("Cookie")).split(";")
    return any(matches(cookie.partition("=")[2].strip(), value) for cookie in cookies)


def _remember(value: str) -> None:
    """With no path, the cookie gets the page's folder, so a proxy's other servers are not sent it.

    Cookies ignore ports, so the name holds the one that the browser sees. A frame on another site may keep only a
    partitioned cookie, which stays with that site.
    """
    script = f"""{{
        const secure = location.protocol === "https:" ? "; Secure" : "";
        const cookie = "sasp-" + location.port + "={value}; max-age={_REMEMBERED}; SameSite=";
        document.cookie = cookie + "Strict" + secure;
        if (!document.cookie.includes("{value}")) document.cookie = cookie + "None; Secure; Partitioned";
    }}"""
    st.container(key="cookie").html(f"<script>{script}</script>", unsafe_allow_javascript=True)


def require_owner() -> None:
    """The page ends here for anybody else."""
    _stand_in_for_the_launcher()
    # The cookie is not the secret, which may be any text.
    value = hmac.new(token().encode(errors="replace"), b"cookie", "sha256").hexdigest()
    has_cookie, given = _has_cookie(value), st.query_params.pop("token", None)
    given = given or st.session_state.get("typed-token", "").strip().rpartition("token=")[2]
    if has_cookie or matches(given, token()):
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
        _remember(value)
