"""Fitting a user's scikit-learn estimator repeatably."""

from collections.abc import Callable
from typing import Any

from threadpoolctl import threadpool_limits

from policylab.base.arrays import Array, Floats


def fitted_copy(
    model: Any,
    x: Floats,
    y: Array,
    seed: int,
    method: str = "predict",
    weight: Floats | None = None,
) -> Callable[[Floats], Floats]:
    """The ``method`` of a copy of ``model``, fitted to ``x`` (people, terms) less its constant.

    Any random state that was left open gets the ``seed``. Uneven weights are used if it takes them.
    """
    from sklearn.base import clone  # slow to import, and most studies never need it
    from sklearn.utils.validation import has_fit_parameter

    estimator = clone(model)
    unseeded = [
        name
        for name, value in estimator.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    estimator.set_params(**dict.fromkeys(unseeded, seed))
    is_uneven = weight is not None and weight.min() < weight.max()
    is_weighted = is_uneven and has_fit_parameter(estimator, "sample_weight")
    with threadpool_limits(1, user_api="openmp"):
        estimator.fit(x[:, 1:], y, **({"sample_weight": weight} if is_weighted else {}))

    def predict(new: Floats) -> Floats:
        with threadpool_limits(1, user_api="openmp"):
            return getattr(estimator, method)(new[:, 1:])

    return predict
