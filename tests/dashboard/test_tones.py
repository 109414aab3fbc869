"""An all-clear is green only if nothing went unchecked."""

import pytest

from sasp_core.codes import Code
from sasp_core.dashboard.views.status import tone_of
from sasp_core.notices import Notice


@pytest.mark.parametrize(
    ("codes", "tone"),
    [
        ([], "good"),
        ([Code.ONLY_FILES], "info"),
        ([Code.NO_GROUP], "info"),
        ([Code.NO_IDS, Code.OVERLAP_OFF], "warning"),
        ([Code.OVERLAP_OFF, Code.LINKS_CROSS], "error"),
    ],
)
def test_the_tone_follows_what_was_found_and_what_was_not_checked(codes, tone):
    assert tone_of([Notice(code) for code in codes]) == tone
