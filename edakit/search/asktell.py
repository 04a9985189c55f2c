"""A search whose loop the user keeps."""

from numpy.typing import ArrayLike

from edakit.base import checks
from edakit.base.types import Numbers
from edakit.bits.rows import from_keys, pack, to_keys, unpack
from edakit.search.driver import Driver
from edakit.search.limits import TIME_LIMIT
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
        out no points beyond ``max_evaluations``, or after the finals of a noisy function.
        """
        driver = self._driver
        if driver.n_left > 0 and not (driver.done and driver.finals is not None):
            while not driver.requests:
                driver.advance()
                if driver.done and driver.between_generations:
                    break
        keys = driver.requests.pending(driver.n_left)
        return unpack(from_keys(keys, driver.problem.n), driver.problem.n, driver.box.dtype)

    def tell(self, points: ArrayLike, values: ArrayLike) -> None:
        """Give the `values` of some or all of the points asked for, in any order."""
        driver = self._driver
        bits = checks.bits("points", points, driver.problem.n)
        if bits.ndim == 1:
            bits, values = bits[None], checks.array("values", values)[None]
        scores = driver.box.checked_scores("values", bits, values)
        keys = to_keys(pack(bits))
        order = driver.requests.in_asked_order(keys)
        driver.answer([keys[i] for i in order], [scores[i] for i in order])
        batch_is_told = not driver.requests  # the finals must not displace points that were handed out
        while not driver.requests and not driver.between_generations:
            driver.advance()
        if batch_is_told and driver.has_result and driver.ending is None and driver.limits.out_of_time():
            driver.end(TIME_LIMIT)

    def result(self) -> Result:
        """Return the result so far."""
        return self._driver.result()
