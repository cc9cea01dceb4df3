"""Data in chunks, and a scheduler that treats tasks and results as a cluster would."""

import pickle

import cloudpickle
import dask
import dask.array as da
import numpy as np

N = 1500
RNG = np.random.default_rng(14)
X = RNG.normal(size=(N, 4)) * [1, 10, 0.1, 1] + [0, 50, 0, 0]
SIGNAL = X[:, 0] + 5 * X[:, 2] + RNG.normal(size=N) / 2
TARGETS = {
    "two": (SIGNAL > 0).astype(int),
    "three": np.digitize(SIGNAL, [-0.5, 0.5]),
    "real": SIGNAL,
}
# Half of the rows lie beside their group's others, and half are scattered over the chunks.
GROUPS = np.where(RNG.random(N) < 0.5, np.arange(N) // 4, RNG.integers(N // 4, size=N)) * 7 % 1009
UNEVEN, OTHER = (1, 700, 0, 799), (400, 400, 700)


def chunked(values, rows=UNEVEN, columns=-1):
    return da.from_array(values, chunks=(rows, columns)[: values.ndim])


def unknown(values):
    """Return chunks whose lengths Dask does not know."""
    return chunked(values)[chunked(np.ones(len(values), dtype=bool))]


class Wire:
    """Pickles each graph, as a cluster does, and notes what comes back to the client."""

    def __init__(self):
        self.sizes = []

    def __call__(self, graph, keys, **_):
        graph = graph.__dask_graph__() if hasattr(graph, "__dask_graph__") else graph
        results = dask.get(pickle.loads(cloudpickle.dumps(dict(graph))), keys)
        self.sizes.append(len(cloudpickle.dumps(results)))
        return results
