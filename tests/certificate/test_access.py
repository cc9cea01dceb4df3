"""What the other folders may change in a certificate."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import beta
from sklearn.dummy import DummyClassifier

from skpacbayes import holdout_certificate
from skpacbayes._certificate.access import claims_of, origin_of, with_claim, with_origin

MODEL, X = DummyClassifier().fit([[0]] * 3, [0, 0, 1]), np.arange(400)[:, None]
FEW, MANY = (holdout_certificate(MODEL, X, (X[:, 0] < n).astype(int)) for n in (40, 80))


def test_a_new_origin_mends_no_broken_seal():
    changed = with_origin(FEW, n_fitted_rows=3)
    assert origin_of(changed).n_fitted_rows == 3 and changed.verify()
    assert not with_origin(replace(FEW, delta=0.01), n_fitted_rows=3).verify()


def test_a_new_claim_gives_both_bounds():
    changed = with_claim(FEW, claims_of(MANY).risk)
    assert changed.bound == changed.gibbs_bound == pytest.approx(beta.isf(0.05, 81, 320))
