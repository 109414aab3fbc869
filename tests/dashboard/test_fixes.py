from sasp_core.dashboard.widgets.fixes import ON_PAGES
from sasp_core.errors import ClassColumnError, explain
from sasp_core.fixes import IN_TERMINAL, Fix


def test_every_fix_has_words_for_both_interfaces_and_pages_name_no_flag():
    assert ON_PAGES.keys() == IN_TERMINAL.keys() == set(Fix)
    assert not [words for words in ON_PAGES.values() if "--" in words or "sasp " in words]


def test_a_name_that_looks_like_a_flag_stays_as_it_is():
    shown = explain(ClassColumnError("a (--b).csv", ["--class-column", "x"]), ON_PAGES)
    assert shown.startswith("Which column of a (--b).csv is the class: '--class-column', 'x'? Choose the class column")
