"""Gets the compiled loops ready, so that no request waits for them."""

import numpy as np

from semiblind.arrays import Arrays
from semiblind.contracts.beams import Request
from semiblind.models.beams.features import feature_matrix
from semiblind.models.beams.kpis import sweep_losses_db
from semiblind.models.beams.memory import Memory
from semiblind.models.beams.trees import Predictor


def warm_up() -> None:
    """Compiling takes several seconds, once; later runs load the machine code from disk."""
    request = Request(id="0", time=0, site="s", ue="u", serving_beam="s/0", serving_rsrp_dbm=0)
    memory = Memory(max_ues=1)
    memory.learn([(request, {"s/1": 0.0}, True)])
    memory.rank([request], [1])
    sweep_losses_db([["s/1"]], {"s/1": 0.0})
    one_leaf: Arrays = {
        "roots": np.zeros(1, np.int32),
        "left": np.zeros(1, np.int32),
        "column": np.zeros(1, np.uint8),
        "threshold": np.zeros(1, np.float32),
        "leaf_beams": np.zeros((1, 1), np.uint16),
        "leaf_values": np.zeros((1, 1), np.float16),
    }
    Predictor(one_leaf, beams=1).predict(feature_matrix([request], {}, np.zeros(2)))
