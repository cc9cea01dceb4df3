"""The figures that the proofs and the docstrings quote are those of the code."""

import math

import pytest
from manual import ROOT

from skpacbayes import PACBayesLinearRegressor, PACBayesLogisticClassifier
from skpacbayes._certificate import body, description
from skpacbayes._core import caps, means, pairs, sides
from skpacbayes._core.cells import _NARROWEST_SHARE
from skpacbayes._core.ladders import cap_ladder
from skpacbayes._decisions import search
from skpacbayes._gate import evidence, seen_rows
from skpacbayes._gate.seen_rows import GRID
from skpacbayes._linear import folds
from skpacbayes._linear.trusted import ladders, normal, regression
from skpacbayes._monitor import state, watches
from skpacbayes._rows import copies, dataset, sketch
from skpacbayes._storage import claims, strict_json
from skpacbayes.bounds import _betting, _binomial, _dirichlet

CAPS, ROUGH_CAPS = cap_ladder(1.0), cap_ladder(1.0, rough=True)
RATES, ERRORS = ladders.temperature_ladder(1), ladders.ErrorGuess()
UNSEEN, STEPS = ladders.UNSEEN_SCALES, ladders.LATTICE_STEPS
CALIBRATION = ladders.calibration_ladder(1.0)


def cells(*values):
    return f"| {' | '.join(f'{value:g}' for value in values)} |"


def mass(rung, regression=False):
    return math.exp(-sum(ladders.penalty_charges(rung, False, regression).values()))


def rough_caps():
    return f"The caps are {ROUGH_CAPS.guess:g} g × {math.exp(ROUGH_CAPS.step):g}ʲ"


QUOTED = {
    "theory": [
        f"| {RATES.guess:g}/√m {cells(RATES.step, RATES.width)}",
        f"e/{ladders.CEILING_FILL}) | {ladders.rate_ladder(1, ERRORS, 1).step} |",
        f"| {CAPS.guess:g} × the largest error that the fold expects of it "
        f"| log {math.exp(CAPS.step):g} | {CAPS.width} |",
        f"| {ROUGH_CAPS.guess:g} × the guess | log {math.exp(ROUGH_CAPS.step):g} "
        f"| {ROUGH_CAPS.width} |",
        f"also moves {CAPS.lean:.0%} of the weight",
        f"| log {math.exp(UNSEEN.step):g} | {UNSEEN.width} |",
        f"| {STEPS.guess:g} | ½ log {math.exp(2 * STEPS.step):g} | {STEPS.width} |",
        cells(CALIBRATION.step, CALIBRATION.width),
        f"They are {ERRORS.mean}, {ERRORS.std} and {ERRORS.largest}.",
        f"at most {sides.MAX_SIDES}, and one below",
        f"certifies {sides.ENOUGH_FOR_ONE_SIDE:,} units",
        f"range into {dataset._N_CELLS} cells",
        f"by about {dataset._ENOUGH_VARIETY} bits",
        f"rung j has {ladders.PENALTY_FACTOR:g}ʲ times",
        f"from −{-ladders.PENALTY_RUNGS[0]} to {ladders.PENALTY_RUNGS[-1]} |",
        f"mass {cells(*map(mass, [*range(-3, 3), 6]))}",
        f"rung 0 has {mass(0, True):g}, and its other rungs {mass(1, True) / mass(1):g} times",
        f"Gaussians, share {math.exp(-sum(ladders.LEAVING.values())):g}.",
        f"A point keeps {1 - ladders.LEFT_OUT_SHARE} of its mass",
        f"K·(j/{means.N_LEVELS})²",
        "| 3 − √2 | {} | | ½ | 11/8 | {} | | ¼ | 39/32 | {} |".format(*ladders.STEP_WEIGHTS),
        f"its {regression.N_CHORDS}p chords",
        f"the hinges within {normal.REACH:g}s of r",
    ],
    "settings": [f"nearest power of {ladders.PENALTY_FACTOR:g} ships"],
    "pipelines": [
        rough_caps(),
        f"up to {sketch.SAMPLE_SIZE:,} distinct rows",
        f"exceeds {folds._WORTH_DOUBLING:.0%} of its rows",
        f"up to {copies._MOST_COLUMNS} columns",
        f"fewer than {copies._ENOUGH_CLEAN} rows",
        f"more than {copies._MOST_FETCHED:,} rows",
        f"Above {copies._LEAST_SAMPLED:,} rows a sample of {copies._SAMPLED_PER_ROOT}√n",
        f"unless over {copies._MOST_CONFLICTS:.0%} of them",
        f"above {evidence._ALIKE} and above four",
        f"each at level 1e{math.log10(seen_rows.LEVEL):.0f}",
    ],
    "any_model": [rough_caps(), f"is {caps._SHARE_OF_SPREAD} times the largest distance"],
    "metrics_theory": [
        f"a ladder around {CAPS.guess:g} (1 + log m)",
        f"the {_dirichlet._REST_SHARE}δ quantile",
        f"takes {_binomial._N_TILTS} tilts",
        f"a floor on r at {_binomial._RECALLS}δ, a ceiling on a at {_binomial._ALARMS}δ",
        f"above t at {_binomial._TIES}δ",
        f"a floor on π at {_binomial._POSITIVES}δ",
        f"up to {pairs._N_STEPS} quantiles",
        f"or {pairs._LARGEST_TERM} times their mean",
        f"Each weighs {_NARROWEST_SHARE}/(n + 1)",
    ],
    "requirements_theory": [
        f"α = {search._TESTED_SHARE} δ p(h)",
        f"at most {1 - search._TESTED_SHARE:g} δ p(h)",
        f"The grid has {len(GRID)} log-odds",
        "| weight " + cells(*(w for _, w in sorted(search._STARTS.items())[::-1]), search._SPREAD),
    ],
    "monitoring_theory": [
        f"r(N) = 1/√(1 + N/{_betting._EARLY_UNITS})",
        f"min({_betting._MOST_TIMID}√o, o, 1) to {_betting._BOLDEST:g}",
        f"any after the first {watches.MAX_WATCHED:,}",
        f"until there are {state.MAX_PERIODS}",
    ],
    "formats": [
        f"over {strict_json.MAX_SIZE // 10**6} MB, over {claims.MAX_CLAIMS:,} classes, "
        f"over {claims.MAX_TAILS:,} histograms",
        f"up to {body.MAX_NOTE:,} characters",
        f"the first {description.MAX_FEATURES:,} feature names",
    ],
}


@pytest.mark.parametrize("name", QUOTED)
def test_a_page_quotes_the_codes_constants(name):
    (page,) = ROOT.glob(f"docs/**/{name}.md")
    text = " ".join(page.read_text("utf-8").split())
    assert [quote for quote in QUOTED[name] if quote not in text] == []


@pytest.mark.parametrize("kind", [PACBayesLinearRegressor, PACBayesLogisticClassifier])
def test_a_docstring_quotes_the_step_between_penalties(kind):
    assert f"factor {ladders.PENALTY_FACTOR:g} apart" in " ".join(kind.__doc__.split())
