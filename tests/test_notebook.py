"""What a notebook shows of a split, an audit, a ladder and a revision."""

import shutil

import numpy as np
import pandas as pd
import pytest

import sasp_core as sasp
from tests.browser import CHROMIUM, chromium
from tests.builders import photo, write

MARKUP = "<i class=user>'\"&"


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    root = write(tmp_path_factory.mktemp("set"), {f"'&{at}x.jpg": photo(at) for at in range(96)})
    frame = pd.DataFrame({"path": [root / f"'&{at}x.jpg" for at in range(96)]})
    frame = frame.assign(label=[f"{MARKUP}{at % 12}" for at in range(96)], patient=frame.index // 2)
    shutil.copy(frame.path[0], frame.path[12])
    analysis = sasp.analyse(frame.iloc[:88], group_column="patient", overlap=False)
    folds = np.where(np.arange(88) < 11, MARKUP, "train")
    results = {
        "split": sasp.split(analysis, folds=2, allow_uneven=True),
        "many": sasp.split(frame[["path"]], folds=45, method="random", overlap=False),
        "audit": sasp.audit(analysis, folds),
        "against": sasp.audit(frame.iloc[:6], against=frame.iloc[6:], overlap=False),
        "ladder": sasp.ladder(analysis, field=frame.iloc[88:], folds=2, allow_uneven=True),
        "revision": sasp.repair(analysis, folds, allow_uneven=True),
    }
    frame.path[0].unlink()
    return {name: result._repr_html_() for name, result in results.items()}


def test_each_is_small_and_says_what_matters(shown):
    assert all(len(html) < 400_000 and "<script" not in html and "<i class=user" not in html for html in shown.values())
    assert "88 images in 2 folds" in shown["split"] and "4 others" in shown["split"] and "fold45" in shown["many"]
    assert "leak into training" in shown["audit"] and "The proof" in shown["against"]
    assert "8 field images" in shown["ladder"] and "placed, moved or dropped" in shown["revision"]


@pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium")
def test_pictures_load_without_a_request_and_the_notebook_keeps_its_style(shown):
    with chromium() as browser:
        page, requests = browser.new_page(viewport={"width": 500, "height": 800}), []
        page.on("request", lambda request: requests.append(request.url))
        for name, html in shown.items():
            page.set_content(f'<body style="color:#eee"><div class="status" id="own">a</div>{html}')
            widths = page.eval_on_selector_all("img", "all => all.map(one => one.naturalWidth)")
            assert all(widths) and (widths or name == "many")
            assert page.evaluate("document.documentElement.scrollWidth") <= 500
            assert page.evaluate("getComputedStyle(own).borderLeftWidth") == "0px"
            assert page.eval_on_selector(".sasp-cell", "one => getComputedStyle(one).color") == "rgb(238, 238, 238)"
        assert all(url.startswith("data:") for url in requests)
