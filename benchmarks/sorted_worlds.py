"""Worlds whose samples are sorted before the fit, and then perhaps shuffled with a fixed seed.

Such rows are not i.i.d. in their order, so a certificate is only as good as its deal.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils import shuffle

from .grouped_worlds import GroupedWorld
from .worlds import Sample, World

SEEDS = (0, 1, 2, 3, 7, 10, 42, 123, 1234, 2024)
_SIZE = 1000  # of a population. Every certificate costs a pass over it


@dataclass(frozen=True, eq=False)
class SortedWorld(World):
    key: Any  # what each row of the population is sorted by
    seed: int | None = None  # of the shuffle that follows, if any

    def draw(self, rng: np.random.Generator) -> Sample:
        index = rng.integers(len(self.y), size=self.n_rows)
        index = _shuffled(index[np.argsort(self.key[index], kind="stable")], self.seed)
        return Sample(self.X[index], self.y[index])


@dataclass(frozen=True, eq=False)
class SortedGroups(GroupedWorld):
    """Small groups come first. A shuffle of the rows then makes large ones appear first."""

    seed: int | None = None

    def draw(self, rng: np.random.Generator) -> Sample:
        X, y, groups = super().draw(rng)
        index = _shuffled(np.argsort(np.bincount(groups)[groups], kind="stable"), self.seed)
        return Sample(X[index], y[index], groups[index])


class RankedSites(World):
    """Sites come in order of their mean label in the sample, so the order tells of the labels."""

    def draw(self, rng: np.random.Generator) -> Sample:
        X, y = self.sample(rng)
        site = np.unique(X[:, 0], return_inverse=True)[1]
        index = np.lexsort((site, (np.bincount(site, y) / np.bincount(site))[site]))
        return Sample(X[index], y[index])


def ranked_sites() -> World:
    """Return 2,000 coin flips from 100 sites."""
    position = np.arange(200)
    return RankedSites("each site's mean label", 1.0 * (position[:, None] // 2), position % 2, 2000)


def _shuffled(index: Any, seed: int | None) -> Any:
    return index if seed is None else shuffle(index, random_state=seed)


def reshuffled(world: SortedWorld | SortedGroups, seed: int) -> World:
    """Return a sorted world as `sklearn.utils.shuffle` leaves it."""
    return replace(world, name=f"{world.name}, then shuffled with seed {seed}", seed=seed)


def sorted_worlds() -> dict[str, SortedWorld | SortedGroups]:
    rng, position = np.random.default_rng(20200621), np.arange(_SIZE)
    noise, target = rng.normal(size=(_SIZE, 1)), rng.lognormal(size=_SIZE)
    tenth, hundredth, half = ((position % step == 0).astype(int) for step in (10, 100, 2))
    ten, four, category = position % 10, position // 250, position % 100
    three = np.digitize(ten, [7, 9])
    one_hot, effect = np.eye(100)[category], rng.normal(size=100)[category]
    # A category all but fixes the outcome, so what counts is whether the fold has met it.
    price = effect + 0.1 * rng.normal(size=_SIZE)
    site = position // 100
    sites = np.eye(10)[site]
    at_site = (position % 100 < np.linspace(2, 40, 10)[site]).astype(int)
    # A tenth of the groups are large, and only those are positive.
    groups = np.repeat(np.arange(200), np.where(np.arange(200) % 10 == 0, 6, 2))
    large = (groups % 10 == 0).astype(int)
    worlds = [
        SortedWorld("label, 10% positives", noise, tenth, 4000, tenth),
        SortedWorld("label, 10% positives, reversed", noise, tenth, 4000, -tenth),
        SortedWorld("label, 1% positives", noise, hundredth, 4000, hundredth),
        SortedWorld("label, 50% positives", noise, half, 4000, half),
        SortedWorld("label, three classes", noise, three, 4000, three),
        # Each side has its fold's commonest class, which among equal classes is the luckiest one.
        SortedWorld("label, ten equal classes", noise, ten, 1000, ten),
        SortedWorld("label, eight distinct rows", 1.0 * four[:, None], tenth, 4000, tenth),
        SortedWorld("target", noise, target, 1000, target),
        SortedWorld("site", sites, at_site, 2000, site),
        # Labels are coin flips, so all that a fold can learn of a site is the sample's luck.
        SortedWorld("site and then label", sites, half, 2000, 2 * site + half),
        SortedWorld("one of 100 categories, labels", one_hot, 1 * (price > 0), 300, category),
        SortedWorld("one of 100 categories, target", one_hot, price, 300, category),
        SortedGroups("group size", noise[: len(groups)], large, 500, groups, False, 1),
    ]
    return {world.name: world for world in worlds}


def worlds_of_little_variety() -> list[SortedWorld]:
    """Return tables of 30 rows, sorted by label, that differ less and less between samples."""
    position = np.arange(_SIZE)
    fifth = (position % 5 == 0).astype(int)
    features = {
        "one Gaussian feature": np.random.default_rng(20200622).normal(size=_SIZE),
        "one binary feature": 1.0 * (position < _SIZE // 2),
        "no feature that varies": np.ones(_SIZE),
    }
    return [SortedWorld(name, x[:, None], fifth, 30, fifth) for name, x in features.items()]
