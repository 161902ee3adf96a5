"""What differs between two measurements in one place."""

import numpy as np

from semiblind.arrays import FloatArray
from semiblind.producers.scenario import Scatter

_DB_PER_NEPER = float(10 / np.log(10))


def rsrp_scatter_db(
    direct_share: FloatArray, measurement: Scatter, rng: np.random.Generator
) -> FloatArray:
    """Fast fading plus measurement error, given the share of power on the direct path.

    Rician power with that share has relative variance 1 - share². The average of several fades is
    close to log-normal, so one normal draw serves for both effects.
    """
    fading_db2 = _DB_PER_NEPER**2 / measurement.fading_samples * (1 - direct_share**2)
    deviation_db = np.sqrt(np.maximum(fading_db2, 0) + measurement.error_db**2)
    normal = rng.standard_normal(direct_share.shape, dtype=np.float32)
    # The second term keeps the mean power, in watts, what it was before fading.
    scatter_db: FloatArray = deviation_db * normal - fading_db2 / (2 * _DB_PER_NEPER)
    return scatter_db
