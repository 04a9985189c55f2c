"""A search whose loop the user keeps."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from edakit.base import checks, memory
from edakit.base.labels import in_row_order
from edakit.base.types import Bits, Numbers
from edakit.bits.rows import to_keys
from edakit.evaluation.confirming import agree, is_repeatable
from edakit.problems import AdditiveFunction, BlackBox
from edakit.problems.fixed import complete, strip
from edakit.search.driver import Driver
from edakit.search.limits import OPTIMAL, TIME_LIMIT
from edakit.search.result import Result


class Search:
    """What `Algorithm.start` returns. It can be pickled at any time, and then carries on identically.

    Examples
    --------
    >>> import edakit as ek
    >>> search = ek.UMDA().start(n=30, sense="max", rng=1, target=30)
    >>> while not search.done:
    ...     points = search.ask()
    ...     search.tell(points, points.sum(axis=1))
    >>> search.result().fun
    30
    """

    def __init__(self, driver: Driver) -> None:
        driver.prepare()
        self._driver = driver

    @property
    def done(self) -> bool:
        """Whether `solve` would have ended here."""
        return self._driver.done

    def ask(self) -> Numbers:
        """Return the points whose values are missing, one to a row.

        Asking again gives those not yet told. A search that is `done` may be continued, but hands
        out no points beyond ``max_evaluations``, or once a noisy function's search has ended.
        Before a proof, it asks for the best point again.
        """
        points, fixed = self._waiting_points(), self._driver.whole.fixed
        return points if fixed is None else complete(fixed, points).astype(points.dtype, copy=False)

    def decode(self, points: ArrayLike) -> Any:
        """Return one point or many as the function would get them; see `BlackBox.decode`."""
        return cast(BlackBox | AdditiveFunction, self._driver.whole).as_black_box().decode(points)

    def _waiting_points(self) -> Numbers:
        driver = self._driver
        if driver.n_left > 0 and not (driver.done and driver.reevaluation is not None):
            while not driver.batch and not driver.n_repeats:
                driver.advance()
                if driver.done and driver.between_generations:
                    break
        if driver.n_repeats:
            return np.tile(cast(Bits, driver.record.x).astype(driver.box.dtype), (driver.n_repeats, 1))
        keys, n = driver.batch.pending(driver.n_left), driver.problem.n
        n_bytes = len(keys) * n * (driver.box.dtype.itemsize + 1)
        memory.require(
            n_bytes, f"asking for {len(keys)} x {n} variables", "use a smaller population or dtype=bool"
        )
        return driver.problem.space.from_keys(keys, driver.box.dtype)

    def tell(self, points: ArrayLike, values: ArrayLike) -> None:
        """Give the `values` of some or all of the points asked for, in any order.

        A Series or a dict of values is matched with the index of a frame of points.
        """
        driver = self._driver
        values = in_row_order("values", values, points)
        told = driver.whole.space.check("points", driver.whole.in_order("points", points))
        if told.ndim == 1:
            told, values = told[None], checks.array("values", values)[None]
        scores = driver.box.checked_scores("values", told, values)
        if isinstance(driver.whole, AdditiveFunction) and driver.whole.rows is not None:
            scores = driver.whole.penalised(np.array(scores), told).tolist()
        if (fixed := driver.whole.fixed) is not None:
            if (told != fixed)[:, fixed >= 0].any():
                raise ValueError("points has one that was not asked for: a fixed variable differs")
            told = strip(fixed, told)
        if driver.n_repeats:
            if len(told) > driver.n_repeats or (told != driver.record.x).any():
                raise ValueError("points has one that was not asked for, or whose value was told before")
            driver.confirm(scores)
            return
        keys = to_keys(driver.problem.space.pack(told))
        order = driver.batch.in_asked_order(keys)
        driver.answer([keys[i] for i in order], [scores[i] for i in order])
        batch_is_told = not driver.batch  # the finalists must not displace points that were handed out
        while not driver.batch and not driver.between_generations and not driver.n_repeats:
            driver.advance()
        if batch_is_told and driver.has_result and driver.ending is None and driver.limits.out_of_time():
            driver.end(TIME_LIMIT)

    def result(self) -> Result:
        """Return the result so far."""
        result, driver = self._driver.result(), self._driver
        is_checkable = result.optimal and is_repeatable(driver.box)
        if is_checkable and not agree(result.fun, driver.whole.evaluate(result.x)):
            message = "The values told are not the problem's own, so nothing is proven."
            status = "stalled" if result.status == OPTIMAL.status else result.status
            return replace(result, optimal=False, bound=None, status=status, message=message)
        return result
