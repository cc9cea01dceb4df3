"""Opens the pipelines that the first release stored."""

import io
import pickle
import warnings
from pathlib import Path

from sklearn.exceptions import InconsistentVersionWarning

STORED = Path(__file__).parent / "wrappers" / "released" / "pipelines.pickle"


class Unread:
    def __setstate__(self, state):
        pass


class WithoutSplines(pickle.Unpickler):
    def find_class(self, module, name):
        is_spline = module.startswith(("scipy.interpolate", "scipy._lib"))
        return Unread if is_spline else super().find_class(module, name)


def released_pipelines():
    """Return the sound pipelines, their bounds, and the withdrawn ones.

    The spline pipeline is left out only where SciPy cannot open its own old pickle, as in 1.18.
    """
    with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
        try:
            return pickle.loads(STORED.read_bytes())
        except ModuleNotFoundError as error:
            if not error.name.startswith("scipy."):
                raise
        sound, bounds, withdrawn = WithoutSplines(io.BytesIO(STORED.read_bytes())).load()
    del sound["spline"], bounds["spline"]
    return sound, bounds, withdrawn
