"""Only the user changes the current split: in the state machine, and on a random walk through a real browser."""

import random
from urllib.parse import parse_qsl, urlencode, urlparse

import pytest
from playwright.sync_api import expect

from sasp_core.dashboard.state.choices import OF_TUNE, Choices
from sasp_core.dashboard.state.navigation import PAGES
from tests.browser import url
from tests.dashboard.test_current_split import leaky  # noqa: F401
from tests.pages import go, header, needs_chromium

EDITS = [{"tau": 0.9}, {"tau": None}, {"folds": 3}, {"folds": None}, {"group_pattern": "(a)"}, {"dedupe": True}]


def in_force(state):
    return state.discard().address


@pytest.mark.parametrize("seed", range(20))
def test_edits_change_nothing_until_they_are_adopted_and_no_choice_loses_them(seed):
    dice, has_own = random.Random(seed), seed % 2 == 0
    state = Choices({"folds": "4"} if seed % 3 else {}).settled(has_own)
    assert state.source == ("own" if has_own else "tuned")
    choices = [lambda now: now.use_file("saved"), lambda now: now.set(mend="1"), *[Choices.use_own] * has_own]
    for _ in range(60):
        before, edit = state, dice.choice(EDITS)
        state = state.edit(**edit)
        assert in_force(state) == in_force(before)
        assert all(state.draft.get(name) == (value and str(value)) for name, value in edit.items())
        draft = {name: state.draft.get(name) for one in EDITS for name in one}
        if dice.random() < 0.3:
            state = state.adopt()
            assert state.is_draft_current and {name: state.address.get(name) for name in draft} == draft
        elif dice.random() < 0.5:
            state = dice.choice(choices)(state)
            assert not state.is_draft_current and {name: state.draft.get(name) for name in draft} == draft
        assert state.source == "tuned" or not in_force(state).keys() & set(OF_TUNE)
        reloaded = Choices(dict(parse_qsl(urlencode(state.address), keep_blank_values=True)))
        assert reloaded.settled(has_own) == state


def settle(page):
    expect(page.locator(".st-key-what-next, .st-key-card-map, .sasp-note").first).to_be_visible()
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")


@needs_chromium
def test_pages_back_next_and_reload_in_random_order_change_nothing(page, address, leaky):  # noqa: F811
    dice, history = random.Random(0), ["Audit"]
    page.goto(url(address, "Audit", **leaky))
    always = ["Embeddings from set-vectors.npz"]

    def arrive(name):
        expect(page).to_have_title(f"{name} · SASP")
        settle(page)

    def visit(name):
        if name != history[-1]:
            go(page, name)
            history.append(name)
        arrive(name)

    def walk(current, forces, verdict):
        for step in dice.sample(["visit", "visit", "visit", "back", "back", "reload", "next"], 7):
            if step == "visit":
                visit(dice.choice([name for name in PAGES if name != "Train"]))
            elif step == "back" and len(history) > 1:
                page.go_back()
                history.pop()
            elif step == "reload":
                page.reload()
            elif step == "next" and (links := page.get_by_role("link", name="Next:")).count():
                history.append(urlparse(links.first.get_attribute("href")).path.strip("/") or "Dataset")
                links.first.click()
            arrive(history[-1])
            expect(header(page)).to_have_text([f"Current: {current}", *always, *forces])
        visit("Audit")
        expect(page.locator(".sasp-note").first).to_contain_text(verdict)

    arrive("Audit")
    walk("The dataset's own split", [], "1 of 5 held-out images leak")
    visit("Tune")
    page.get_by_role("radio", name="More of the same").click()
    expect(page.get_by_text("a draft (Split for more of the same)")).to_be_visible()
    walk("The dataset's own split", [], "1 of 5 held-out images leak")
    visit("Tune")
    page.get_by_role("button", name="Use these folds").click()
    expect(page.get_by_text("The folds below are the current split")).to_be_visible()
    page.go_back()
    history.pop()
    arrive(history[-1])
    walk("SASP's folds", ["Split for more of the same"], "None of the 18")
    page.get_by_role("button", name="Split for more").click()
    expect(header(page)).to_have_text(["Current: SASP's folds", *always])


@needs_chromium
def test_a_group_from_the_ladder_is_a_draft_and_then_shows_in_the_header(page, address, demo):
    page.goto(url(address, "Audit", dataset=demo, map="PCA"))
    page.locator("button.rung").filter(has_text="By flight_line").first.click()
    expect(page.get_by_text("The folds below are a draft (Groups by")).to_be_visible()
    expect(header(page)).to_have_text(["Current: The dataset's own split"])
    page.get_by_role("button", name="Use these folds").click()
    page.get_by_role("button", name="Current: SASP's folds").click()
    page.get_by_role("button", name="The dataset's own split").click()
    expect(header(page)).to_contain_text(["The dataset's own split", "Groups by"])
    page.keyboard.press("Escape")
    page.get_by_role("button", name="Groups by").click()
    expect(header(page)).to_have_text(["Current: The dataset's own split"])
