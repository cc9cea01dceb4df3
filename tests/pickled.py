"""What a pickle names."""

import io
import pickle

import skpacbayes

PUBLIC = {*skpacbayes.__all__, *skpacbayes.bounds.__all__, *skpacbayes.plot.__all__}


def private_names(data):
    """Return each class or function of ours that a pickle names, and that is not public."""
    found = set()

    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            if module.startswith("skpacbayes") and name not in PUBLIC:
                found.add(name)
            return super().find_class(module, name)

    Watching(io.BytesIO(data)).load()
    return found
