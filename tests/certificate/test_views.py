"""What a certificate says in text, Markdown and HTML."""

import html
import math
import re
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skpacbayes import PACBayesLinearRegressor, PACBayesLogisticClassifier, VacuousBoundWarning
from skpacbayes import _printing as figures
from skpacbayes._certificate.body import amended, charged

X = np.random.RandomState(0).uniform(-1, 1, (300, 2))
SCORE = X @ [1.0, -0.5]
VIEWS = ["summary", "to_markdown", "_repr_html_", "__repr__"]
AWKWARD = ["<script>alert(1)</script>", "a|b", "*x* _y_ `z`", "$5 to $6", "[a](b) &amp; \\", "a\nb"]
NOTES = ["# Title", "1.", "---", "===", "![x](y)", "<http://a.b>", "    code", "> é 猫", "</div>"]


@pytest.fixture(scope="module")
def classifier():
    return PACBayesLogisticClassifier().fit(X, SCORE > 0).certificate_


@pytest.fixture(scope="module")
def capped():
    return PACBayesLinearRegressor(loss_cap=1.25).fit(X, SCORE).certificate_


def test_the_first_sentence_stands_alone(classifier, capped):
    pattern = r"With 95% confidence, the (.+) of this (\w+) on new rows is at most ([\d.]+)(.*)\."
    for certificate, scope in [
        (classifier, ""),
        (capped, ", where each error counts for no more than 1.25"),
    ]:
        risk, model, bound, rest = re.fullmatch(
            pattern, certificate.summary().split("\n")[0]
        ).groups()
        assert (risk, model, rest) == (certificate.risk, certificate.model, scope)
        assert certificate.bound <= float(bound) <= 1.001 * certificate.bound


@pytest.mark.parametrize("view", VIEWS[:3])
def test_every_view_has_all_that_the_bound_rests_on(classifier, view):
    certificate = charged(classifier, {"search over 4 candidates": math.log(4)})
    text = html.unescape(getattr(certificate, view)())
    expected = [
        certificate.method,
        str(certificate.n_samples),
        f"{certificate.kl:.4g}",
        f"{certificate.constant_risk:.4g}",
        "search over 4 candidates",
        "1.386",
        *certificate.assumptions,
        *map(figures.rounded_up, [*certificate.class_bounds.values(), certificate.gibbs_bound]),
    ]
    assert [item for item in expected if item not in text] == []
    assert "The bound is below that" in text


@pytest.mark.parametrize("view", VIEWS)
def test_the_cap_or_range_is_beside_the_bound(capped, view):
    ranged = PACBayesLinearRegressor(target_range=(-1.5, 2)).fit(X, SCORE).certificate_
    for certificate, limit in [(capped, "1.25"), (ranged, "-1.5, 2")]:
        bound = figures.rounded_up(certificate.bound)
        lines = [line for line in getattr(certificate, view)().split("\n") if bound in line]
        assert lines
        assert all(limit in line for line in lines)


def test_repr_is_short(classifier):
    assert re.fullmatch(
        r"<Certificate: error rate <= 0\.\d+ with 95% confidence>", repr(classifier)
    )


def test_an_empty_bound_is_called_empty(classifier):
    weak, vacuous = charged(classifier, {"search": 300}), charged(classifier, {"search": 1e6})
    assert weak.constant_risk < weak.bound < 1
    assert "does not show that the model beats a constant" in weak.summary().split("\n\n")[1]
    assert "vacuous" not in weak.summary()
    assert vacuous.summary().split("\n\n")[1].startswith("The bound is vacuous")
    assert "vacuous" in repr(vacuous)


@pytest.mark.parametrize("view", VIEWS)
def test_an_infinite_bound_prints(view):
    model = PACBayesLinearRegressor(
        bound="sbc", alpha=1, prior_variance=10, target_range=(-2, 2), feature_norm_bound=2
    )
    with pytest.warns(VacuousBoundWarning):
        text = getattr(model.fit(X, SCORE).certificate_, view)()
    assert " inf (targets in" in text
    assert "vacuous" in text


@pytest.mark.parametrize("view", VIEWS)
def test_an_altered_certificate_says_so(classifier, view):
    assert "fails verify()" not in getattr(classifier, view)()
    assert "fails verify()" in getattr(replace(classifier, bound=0.001), view)()


@settings(derandomize=True, deadline=None)
@given(st.floats(1e-300, 1e300))
def test_bounds_round_up_and_caps_down(value):
    assert value <= float(figures.rounded_up(value)) <= 1.001 * value
    assert 0.999 * value <= float(figures.cap_text(value)) <= value


@settings(derandomize=True, deadline=None)
@given(st.floats(0, 1, exclude_min=True, exclude_max=True))
def test_confidence_and_recall_round_down(value):
    truth = 1 - Fraction(repr(value))
    assert truth - Fraction(1, 9999) < Fraction(figures.confidence(value)[:-1]) / 100 <= truth
    assert truth - Fraction(1, 9999) < Fraction(figures.complement(value)) <= truth


@pytest.mark.parametrize(
    ("delta", "text"),
    [(0.1, "90%"), (0.05, "95%"), (0.05 / 3, "98.333%"), (1e-12, "99.9999999999%")],
)
def test_confidence_as_printed(classifier, delta, text):
    assert f"With {text} confidence" in classifier.with_delta(delta).summary()


def test_round_figures_stay_round():
    printed = [figures.rounded_up(value) for value in (0.1, 1.0, 0.12341, 123401.0)]
    assert printed == ["0.1", "1", "0.1235", "123500"]
    assert Decimal(figures.confidence(5e-324)[:-1]) < 100


@pytest.mark.parametrize("label", AWKWARD)
def test_labels_stay_text(classifier, label):
    certificate = amended(classifier, _labels=(label, "plain"), assumptions=(label, "1. # x"))
    shown = label.replace("\n", "\\n")
    assert f"\n  {shown} " in certificate.summary()

    markdown = pytest.importorskip("markdown")
    rendered = markdown.markdown(certificate.to_markdown(), extensions=["tables"])
    assert "$" not in certificate.to_markdown()
    for page in certificate._repr_html_(), rendered:
        root = ElementTree.fromstring(f"<div>{page}</div>")
        items = ["".join(item.itertext()).removeprefix("Assumed: ") for item in root.iter("li")]
        assert items[:2] == [shown, "1. # x"]
        rows = [
            ["".join(cell.itertext()) for cell in row if cell.find("svg") is None]
            for row in root.iter("tr")
        ]
        assert [len(row) for row in rows if row[0] == shown] == [4]
        assert not {"script", "a", "em", "code", "ol", "h1"} & {each.tag for each in root.iter()}


@pytest.mark.parametrize("note", AWKWARD + NOTES)
def test_notes_and_parameters_stay_text(classifier, note):
    markdown = pytest.importorskip("markdown")
    certificate = amended(classifier, _parameters=(("name", note),)).with_note(note)
    rendered = markdown.markdown(certificate.to_markdown(), extensions=["tables"])
    for page in certificate.to_html(), rendered:
        root = ElementTree.fromstring(f"<div>{page}</div>")
        paragraphs, cells = (
            {"".join(each.itertext()).strip() for each in root.iter(tag)} for tag in ("p", "td")
        )
        assert set(note.strip().splitlines()) <= paragraphs
        assert note.strip().replace("\n", "\\n") in cells
        assert not {"script", "a", "em", "code", "ol", "h1", "hr", "img"} & {
            each.tag for each in root.iter()
        }


def test_a_bare_address_is_no_link_in_markdown(classifier):
    text = classifier.with_note("https://a.org www.a.org me@a.org").to_markdown()
    assert not re.search(r"://|www\.|@", text)
    assert "https://a.org www.a.org me@a.org" in html.unescape(text)


def test_html_stands_alone_and_touches_nothing_else(classifier):
    certificate = classifier.with_note("höhe")
    page = certificate.to_html()
    assert page == certificate._repr_html_()
    assert page.isascii()
    root = ElementTree.fromstring(page)
    assert not re.search(r"<script|<link|<img|src=|href=|url\(|@", page)
    scope, rules = root.get("class").split()[0], root.find("style").text.splitlines()
    assert len(rules) > 10
    # A comma outside brackets would start a selector that is not within the scope.
    assert all(
        re.fullmatch(rf"\.{scope} ([^,(){{}}]|\(.*?\))*{{[^{{}}]*}}", rule) for rule in rules
    )


def test_a_notebook_and_a_page_show_the_same_tables(classifier):
    tables = [
        re.findall(r"<table.*?</table>", text, re.DOTALL)
        for text in (classifier.to_html(), classifier.to_page())
    ]
    assert tables[0] == tables[1] and "<svg" in "".join(tables[0])


@pytest.mark.parametrize(
    "text",
    ["10\u00a0000", "山田\u3000太郎", "می\u200cخواهم", "👩\u200d🔬", "12\u202f%", "ab\u00adcd"],
)
def test_the_spaces_and_joiners_of_any_script_are_printed_as_they_are(classifier, text):
    rule = (text, "probability", 0.5)
    certificate = amended(classifier, _labels=(text, "plain"), _threshold=rule).with_note(text)
    for view in ("summary", "to_markdown", "to_html", "to_page"):
        assert html.unescape(getattr(certificate, view)()).count(text) == 3


@pytest.mark.parametrize("mark", ["\x1b", "\u202e", "\u2067", "\u2028", "\x85", "\ud800"])
def test_what_could_disturb_a_report_is_spelt_out(mark):
    assert figures.one_line(f"a{mark}b") == repr(f"a{mark}b")[1:-1]


def test_a_label_that_ends_invisibly_is_told_from_the_plain_one():
    assert [*map(figures.label_text, ["a", "a\u200b", "a\xa0"])] == ["a", r"'a\u200b'", r"'a\xa0'"]


def test_the_opening_is_in_plain_words(classifier):
    certificate = amended(
        classifier, estimated_risk=0.03125, constant_risk=0.5, _n_rows=3000, _n_fitted_rows=2000
    )
    _, estimate, guess, rows, *_ = certificate.summary().split("\n\n")
    assert estimate == "The estimate, by cross-validation, is 0.03125."
    assert guess.startswith("Guessing the best constant every time would score 0.5.")
    assert rows.startswith("The model was fitted on 2,000 of the 3,000 rows (67%), and certified")
    assert not re.search(r"\bnats|KL", certificate.summary().split("for an auditor")[0])


def test_an_estimate_from_fitted_rows_is_called_flattering(classifier):
    for fitted, flatters in [(300, True), (150, False)]:
        text = amended(
            classifier, estimated_risk=None, _n_rows=300, _n_fitted_rows=fitted
        ).summary()
        assert f"from the certified rows, is {figures.rounded(classifier.empirical_risk)}." in text
        assert ("flatter" in text) == flatters == ("fitted on all 300 rows" in text)


def test_shares_are_not_rounded_to_all_or_nothing():
    shares = [figures.share_text(part, 1000) for part in (0, 1, 500, 999, 1000)]
    assert shares == ["0%", "under 1%", "50%", "over 99%", "100%"]


def test_groups_are_counted_as_groups(classifier):
    text = amended(classifier, _grouped=True, _n_certified_rows=1500).summary()
    assert "on new groups is at most" in text
    assert (
        f"certified on {classifier.n_samples} groups (1,500 rows). Each group counts equally"
        in text
    )
    assert re.search(r"class +certified groups", text)
    assert "certified rows " not in text.split("Assumptions")[0]


@pytest.mark.parametrize("view", VIEWS)
def test_the_cap_of_a_squared_error_is_in_the_targets_units(capped, view):
    text = getattr(amended(capped, risk="mean capped squared error"), view)()
    assert "1.25 before squaring" in text.split(".</p>")[0].split("\n\n")[0]


@pytest.mark.parametrize(
    ("bound", "ceiling", "is_vacuous"),
    [
        (0.9999, 1, False),
        (0.99991, 1, True),
        (0.61205, 0.612173017, True),
        (0.6119, 0.612173017, False),
        (1e300, math.inf, False),
        (math.inf, math.inf, True),
    ],
)
def test_a_bound_that_prints_as_its_ceiling_is_vacuous(capped, bound, ceiling, is_vacuous):
    certificate = replace(capped, bound=bound, _claim=replace(capped._claim, ceiling=ceiling))
    assert certificate.is_vacuous is is_vacuous
