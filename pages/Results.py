"""What trained models know: their score, their confidence, and their weak spots."""

from sasp_core.dashboard.state import address
from sasp_core.dashboard.views import results
from sasp_core.dashboard.views.page import open_page

with open_page("Results", "How good is the model, and where does it fail?") as current:
    ours, theirs = address.tabs("whose", ["Runs", "Your own model"])
    with ours if ours.open else theirs:
        (results.show_runs if ours.open else results.show_own_model)(current)
