"""Several searches that share the work of one run."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from operator import attrgetter
from typing import Any, cast

import numpy as np

from edakit.base import checks, memory
from edakit.base.types import Words
from edakit.bits import Population
from edakit.evaluation.record import Generation, Record
from edakit.presolve.pipeline import presolve, presolve_work
from edakit.problems.formulation import Formulation
from edakit.problems.problem import UnfitError
from edakit.search.algorithm import Algorithm
from edakit.search.listing import NeighbourListing
from edakit.search.member import FEW_GENERATIONS, Entry, Ground, Member
from edakit.search.stepper import Stepper
from edakit.search.strategy import FollowUp, Strategy, work_to_stall

# Shares of the work, beside the leader's 1.
_FLOOR = 1 / 64  # of any member; ten such cost the leader a seventh of its time
_HOPE = 1 / 3  # the most for a member that is behind, but may yet catch up
_PRESOLVE_SHARE = 1 / 8  # so that a problem that is solved at once is spared it

_STEEPNESS = 3  # a member that takes twice the leader's work to a score gets 1 / 2**3

# Nanoseconds of work, for which a run that has stalled goes on.
_GRACE = 3e8  # while a member is still rising; or as long again as the stall took, if that is more
_AWAITED_PROOF = 2e9  # for each step of an exact member


@dataclass(frozen=True)
class Portfolio(Algorithm):
    """Let several algorithms take turns, with most of the work for those that pay off.

    Each member searches as if alone, and a generation is one step of one of them. The *leader* has the best
    point, and gets a share of 1. A member that needed ``r`` times the leader's work for its own best gets
    ``1 / r**3``, and at least 1/64. While it is still improving, it keeps its first share up to 1/3, and
    gets 1/3 for a while once the leader has stalled. Work is counted and not timed, so a seed repeats the
    run.

    A member that does not apply, or for which the others leave too little memory, is left out. An exact one
    ends the run with its proof. ``result.found_by`` is the member that found the best point.

    Parameters
    ----------
    members : list of Algorithm
    shares : list of float, optional
        The first share of each member; by default 1. A member with 1/10 is not set up before the others
        have worked ten times as long as that takes.
    presolve : bool, default False
        Whether to try exact reductions once the run has lasted long enough. If they remove variables, the
        members begin anew on what is left. With ``keep`` there are none, because they drop good points.

    Examples
    --------
    >>> import edakit as ek
    >>> members = [ek.ClauseWeighting(), ek.UMDA(), ek.DynamicProgramming()]
    >>> result = ek.solve(ek.problems.hoens_ising(10, 1), ek.Portfolio(members), rng=1)
    >>> result.found_by, result.gap
    (DynamicProgramming(), 0.0)
    """

    members: Sequence[Algorithm]
    _: KW_ONLY
    shares: Sequence[float] | None = None
    presolve: bool = False
    ends_when_stalled = True

    def __post_init__(self) -> None:
        if not isinstance(self.members, list | tuple) or not self.members:
            raise TypeError(f"members must be a list of at least one algorithm, not {self.members!r}")
        for member in self.members:
            checks.instance("each of members", member, Algorithm, "an algorithm, such as UMDA()")
        object.__setattr__(self, "members", tuple(self.members))
        if self.shares is not None:
            if np.shape(self.shares) != (len(self.members),):
                raise ValueError(
                    f"shares must be {len(self.members)} numbers, one a member, not {self.shares!r}"
                )
            shares = tuple(checks.real("each of shares", share, 1e-6, 1e6) for share in self.shares)
            object.__setattr__(self, "shares", shares)
        checks.flags(presolve=self.presolve)

    @property
    def needs_values(self) -> bool:
        return any(map(attrgetter("needs_values"), self.members))

    def strategy(self, formulation: Formulation, rng: np.random.Generator) -> Strategy:
        shares = self.shares or [1] * len(self.members)
        entries = [Entry(member, share) for member, share in zip(self.members, shares, strict=True)]
        return Turns(entries, formulation, presolves=self.presolve)


class Turns(Strategy):
    """Gives each step to the member that is then least ahead of its share (weighted fair queuing)."""

    _saved = "_n_generations", "_presolve_due", "_is_reduced", "exact"

    def __init__(self, entries: list[Entry], formulation: Formulation, presolves: bool = False) -> None:
        self._formulation = formulation
        self._entries = entries
        if formulation.is_additive and formulation.n_best > 1:
            self._entries, presolves = [*entries, Entry(NeighbourListing(), competes=False)], False
        self._presolve_due = math.inf
        if presolves and formulation.is_additive:
            self._presolve_due = presolve_work(formulation) / _PRESOLVE_SHARE
        self._is_reduced = False
        self._n_generations = 0
        self._starts: Words | None = None
        self._enter([Ground(formulation)])

    def _enter(self, grounds: list[Ground]) -> None:
        self._members = [Member(entry, grounds) for entry in self._entries]
        self._rivals = [one for one in self._members if one.entry.competes and one.entry.algorithm.anytime]
        self._leader: Member | None = None
        self._active = self._members[0]
        self._problem_bytes = sum(ground.formulation.n_bytes for ground in grounds)

    def adopt(self, rows: Words) -> None:
        self._starts = rows

    def propose(self, rng: np.random.Generator) -> Population | None:
        member = self._active = self._next_member()
        self.source, self.work = member.entry.algorithm, 0
        if self._n_generations and self._presolve_due <= member.due:
            self._presolve()
            return None
        held_by_others = self._problem_bytes + sum(one.n_bytes for one in self._members) - member.n_bytes
        try:
            with memory.beside(held_by_others):
                return self._step(member, rng)
        except (UnfitError, memory.TooLargeError) as refusal:
            if member.entry.is_required:
                raise
            member.drop_out(refusal)
            if all(one.refusal for one in self._members if one.entry.competes):
                raise self._joint_refusal() from None
            return None

    def _next_member(self) -> Member:
        present = [one for one in self._members if one.refusal is None]
        members = [one for one in present if one.entry.delay <= self._n_generations] or present
        if not self._n_generations:  # until there is a point, nothing may hold up the likeliest search
            return max(
                members, key=lambda one: (one.entry.competes, one.entry.algorithm.anytime, one.entry.share)
            )
        return min(members, key=lambda one: one.due)

    def _step(self, member: Member, rng: np.random.Generator) -> Population | None:
        if member.stepper is None:
            member.set_up(rng, self.kept, self._starts)
            self._charge(member, member.next_work)
            return None
        points = member.propose(member.stepper, rng, self.workers, self.goal)
        self.heeds_goal, self.source = member.stepper.strategy.heeds_goal, member.stepper.source
        if points is None:
            self._charge(member, member.stepper.work)
        return points

    def _presolve(self) -> None:
        try:
            with memory.beside(self._problem_bytes + sum(one.n_bytes for one in self._members)):
                self._reduce()
        except memory.TooLargeError:
            pass  # the members can do without
        self._presolve_due, self.work = math.inf, presolve_work(self._formulation)

    def _reduce(self) -> None:
        # A search that follows up its points would have to ask for lifted ones.
        needs_values = any(entry.algorithm.needs_values for entry in self._entries)
        reduction = None if needs_values else presolve(self._formulation)
        if reduction is not None:
            self._enter([Ground(Formulation(reduction.problem), reduction), Ground(self._formulation)])
            self._is_reduced, self.bound = True, reduction.original_bound

    def _joint_refusal(self) -> Exception:
        refusals = [one.refusal for one in self._members if one.refusal is not None]
        too_large = [one for one in refusals if isinstance(one, memory.TooLargeError)]
        return (
            too_large[0] if too_large else UnfitError(f"no member applies: {'; '.join(map(str, refusals))}")
        )

    def follow_up(self, rows: Words, scores: list[float]) -> FollowUp | None:
        return cast(Stepper, self._active.stepper).follow_up(rows, scores)

    def accept(self, proposed: Population, climbed: Generation, record: Record) -> None:
        member, stepper = self._active, cast(Stepper, self._active.stepper)
        self.exact = member.accept(stepper, proposed, climbed, record)
        self.generation, self.model = stepper.strategy.generation, stepper.strategy.model
        if member.ground.reduction is not None:
            self.generation, self.model = climbed, None
        self._n_generations += 1
        self._charge(member, stepper.work, climbed.scores.max().item())
        listing = self._members[-1]
        if not listing.entry.competes and listing.stepper is not None:  # the generation may have woken it
            listing.next_work = listing.stepper.next_work

    def _charge(self, member: Member, work: float, score: float | None = None) -> None:
        """Book a step, at the share that it has earned if it had points with this best `score`."""
        account = member.account
        account.work += work
        if score is not None and member.entry.competes:
            account.note(score)
            self._deal_shares()
        account.clock += work / account.share
        member.next_work, self.work = cast(Stepper, member.stepper).next_work, work

    def _deal_shares(self) -> None:
        rivals = self._rivals
        begun = [one for one in rivals if one.account.bests]
        if not begun:
            return
        self._leader = max(begun, key=lambda one: (one.account.bests[-1], -one.account.works[-1]))
        favourite = max(rivals, key=lambda one: (one.refusal is None, one.entry.share))
        if favourite.account.n_generations < FEW_GENERATIONS:  # its first ones may only be a run-up
            return
        lead = self._leader.account
        n_variables = self._formulation.n if self._formulation.is_additive else 0
        has_stalled = lead.work >= work_to_stall(lead.works[-1], n_variables)
        for member in rivals:
            account, hope, speed = member.account, 0.0, 0.0
            if account.is_rising:
                gets_a_chance = has_stalled and account.work < _GRACE
                hope = _HOPE if gets_a_chance else min(member.entry.share, _HOPE)
            if account.bests:
                speed = min(lead.work_to_reach(account.bests[-1]) / account.work, 1)
            account.share = max(speed**_STEEPNESS, hope, _FLOOR)
        lead.share = 1

    def stalled(self, record: Record, stretch: int) -> bool:
        if self._leader is None:  # the members have only just begun
            return False
        stepper = self._leader.stepper  # none if it has run out of memory
        if not (stepper.strategy.stalled(record, stretch) if stepper else super().stalled(record, stretch)):
            return False
        if record.work >= stretch * self.max_work:
            return True
        stalled_at = stretch * work_to_stall(record.work_best, record.problem.n)
        is_in_grace = self._formulation.is_additive and record.work < stalled_at + max(stalled_at, _GRACE)
        is_hopeful = any(one.account.is_rising and one.next_work < _GRACE for one in self._members)
        return not (is_in_grace and is_hopeful) and not self._awaits_proof()

    def is_listing(self) -> bool:
        listing = self._members[-1]
        return not listing.entry.competes and (listing.next_work < math.inf or self._awaits_proof())

    def _awaits_proof(self) -> bool:
        return any(
            not one.entry.algorithm.anytime and one.next_work <= _AWAITED_PROOF for one in self._members
        )

    def state(self) -> dict[str, Any] | None:
        own, members = super().state(), [member.state() for member in self._members]
        return None if own is None or None in members else own | {"members": members}

    def fits(self, state: dict[str, Any]) -> bool:
        own = {name: part for name, part in state.items() if name != "members"}
        return len(state.get("members", ())) == len(self._members) and super().fits(own)

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        if self._is_reduced:
            self._reduce()
        for member, stored in zip(self._members, state["members"], strict=True):
            member.restore(stored, self.kept, self._starts)
        self._deal_shares()
