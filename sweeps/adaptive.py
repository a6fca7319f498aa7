"""Optuna search that is the same whether interrupted or not, on any number of workers.

Evaluations are asked in fixed generations and told in order. A resumed search asks again from the
start, and the journal answers at once until it reaches new ground.
"""

import math
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fuzzsweep.sweeps.code.naming import as_text
from fuzzsweep.sweeps.conditions import applies, in_drawing_order, requirements
from fuzzsweep.sweeps.selection import winner
from fuzzsweep.sweeps.sweep import Range, Search

if TYPE_CHECKING:
    import optuna

Point: TypeAlias = dict[str, Any]
Request: TypeAlias = tuple[list[Point], Sequence[int]]  # fit these points on these scenes
# Means over trials (points, scenes), higher being better: NaN where skipped, -inf where failed.
Scorer: TypeAlias = Callable[[list[Point], Sequence[int]], NDArray[np.float64]]

EARLY_STEP = 3  # pruning looks first at every so many of the cases
_STARTUP = 8  # evaluations before TPE or the pruner trusts the others
_KEPT_PERCENT = 60  # to go on, its first cases must put it among this share of the completed


@dataclass
class Evaluation:
    drawn: dict[str, Any]  # as Optuna holds it: a choice that is not plain, by its text
    state: Literal["complete", "pruned", "failed"] = "failed"
    value: float | None = None
    early: float | None = None  # on the first cases, if it could have been pruned


def point_of(drawn: Mapping[str, Any], space: Mapping[str, Range]) -> Point:
    return {
        name: space[name].keyed[value] if space[name].choices else value
        for name, value in drawn.items()
    }


def corners(space: Mapping[str, Range]) -> Iterator[Point]:
    """Points that between them hold every example of every range, for checking the space."""
    examples = {name: each.examples for name, each in space.items()}
    branches = {as_text(allowed): allowed for allowed in requirements(space).values()}
    order = in_drawing_order(space)
    for allowed in branches.values():
        ends = examples | allowed
        for i in range(max(map(len, ends.values()))):
            point: Point = {}
            for name in order:
                if applies(space[name], point):
                    point[name] = ends[name][i % len(ends[name])]
            yield point


def _draw(trial: "optuna.Trial", space: Mapping[str, Range]) -> None:
    """Have the trial draw each parameter whose condition holds."""
    for name in in_drawing_order(space):
        each = space[name]
        if not applies(each, point_of(trial.params, space)):
            continue
        if each.low is None or each.high is None:
            trial.suggest_categorical(name, list(each.keyed))
        elif each.type == "int":
            step = int(each.step or 1)
            trial.suggest_int(name, int(each.low), int(each.high), step=step, log=each.log)
        else:
            trial.suggest_float(name, each.low, each.high, step=each.step, log=each.log)


def _distribution(each: Range) -> "optuna.distributions.BaseDistribution":
    from optuna import distributions

    if each.low is None or each.high is None:
        return distributions.CategoricalDistribution(list(each.keyed))
    if each.type == "int":
        step = int(each.step or 1)
        return distributions.IntDistribution(int(each.low), int(each.high), each.log, step)
    return distributions.FloatDistribution(each.low, each.high, each.log, each.step)


def _sampler(search: Search, seed: int) -> "optuna.samplers.BaseSampler":
    from optuna import exceptions, samplers

    if search.sampler == "random":
        return samplers.RandomSampler(seed)
    with warnings.catch_warnings(action="ignore", category=exceptions.ExperimentalWarning):
        if search.sampler == "qmc":
            return samplers.QMCSampler(scramble=True, seed=seed, warn_independent_sampling=False)
        # The liar keeps a generation's points apart. Both options are off before Optuna 5.
        return samplers.TPESampler(
            seed=seed,
            n_startup_trials=_STARTUP,
            multivariate=True,
            constant_liar=True,
            group=any(each.when for each in search.space.values()),  # a model for each branch
        )


def _new_study(search: Search, sign: int, seed: int) -> "optuna.Study":
    import optuna  # slow to import, and most sweeps are grids

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)  # it announces every study
    study = optuna.create_study(
        direction="maximize" if sign > 0 else "minimize",
        sampler=_sampler(search, seed),
        pruner=optuna.pruners.PercentilePruner(_KEPT_PERCENT, n_startup_trials=_STARTUP),
    )
    optuna.logging.set_verbosity(verbosity)
    return study


def as_study(search: Search, evaluations: Sequence[Evaluation], sign: int) -> "optuna.Study":
    """An in-memory study that holds these evaluations."""
    from optuna.trial import TrialState, create_trial

    study = _new_study(search, sign, 0)
    states = {
        "complete": TrialState.COMPLETE,
        "pruned": TrialState.PRUNED,
        "failed": TrialState.FAIL,
    }
    space = {name: _distribution(each) for name, each in search.space.items()}
    study.add_trials(
        create_trial(
            state=states[each.state],
            value=each.value,
            params=each.drawn,
            distributions={name: space[name] for name in each.drawn},
            intermediate_values={} if each.early is None else {0: each.early},
        )
        for each in evaluations
    )
    return study


def _means(
    scores: NDArray[np.float64], weights: NDArray[np.float64], sign: int
) -> list[float | None]:
    """Each point's value; None if a fit failed or none could run."""
    counted = ~np.isnan(scores)
    totals = np.where(counted, scores * weights, 0).sum(axis=1)
    return [
        sign * float(total) / n if n and math.isfinite(total) else None
        for total, n in zip(totals, (counted @ weights).tolist(), strict=True)
    ]


def optimise(
    search: Search,
    train: Sequence[int],
    scores: Scorer,
    sign: int,
    seed: int,
    evaluations: list[Evaluation],
    weights: Sequence[float] = (),
) -> Generator[Request, None, Point]:
    """Yield rounds of work, fill `evaluations`, and return the best point.

    `weights` are those of the train scenes, by default equal.
    """
    from optuna.trial import TrialState

    def points(some: Sequence[Evaluation]) -> list[Point]:
        return [point_of(each.drawn, search.space) for each in some]

    first = train[::EARLY_STEP] if search.prune and len(train) >= EARLY_STEP else ()
    shares = np.array(weights or [1.0] * len(train))
    study = _new_study(search, sign, seed)
    complete: list[Evaluation] = []
    for asked in range(0, search.evaluations, search.generation):
        if search.sampler == "tpe":  # its draws then do not depend on how many came before
            study.sampler = _sampler(search, seed + asked)
        trials = []
        for _ in range(min(search.generation, search.evaluations - asked)):
            trials.append(study.ask())
            _draw(trials[-1], search.space)
        going = generation = [Evaluation(trial.params) for trial in trials]
        if first:
            yield points(generation), first
            early = _means(scores(points(generation), first), shares[::EARLY_STEP], sign)
            for trial, each, value in zip(trials, generation, early, strict=True):
                if value is not None:
                    trial.report(value, 0)
                    each.early = value
                    if trial.should_prune():
                        each.state, each.value = "pruned", value
            going = [each for each in generation if each.state != "pruned"]
        yield points(going), train
        complete += going
        values = _means(scores(points(going), train), shares, sign)
        for each, value in zip(going, values, strict=True):
            each.state, each.value = "failed" if value is None else "complete", value
        for trial, each in zip(trials, generation, strict=True):
            if each.state == "complete":
                study.tell(trial, each.value)
            else:  # TPE shuns what was pruned, but takes where trials failed for unexplored
                study.tell(trial, state=TrialState.PRUNED)
        evaluations += generation
    final = scores(points(complete), train) * shares
    return points(complete)[winner(np.where(np.isfinite(final), final, np.nan))]
