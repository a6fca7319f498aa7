"""Whether a candidate has a number of clusters of its own, or takes each case's."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from fuzzsweep.algorithms.adapter import Method
from fuzzsweep.algorithms.nested import Receiver
from fuzzsweep.algorithms.parameters import whole
from fuzzsweep.sweeps.code.naming import by_value

CASE = "case"  # as `n_clusters`, it stands for each case's own number


class Doubt(NamedTuple):
    """An instance holds its class's default number of clusters, which may or may not be meant."""

    estimator: str
    argument: str
    default: int

    def settle(self, case: str, n_clusters: int | None) -> None:
        """Refuse a case whose number of clusters is not the default, where the doubt matters."""
        if n_clusters != self.default:
            has = f"has {n_clusters} clusters" if n_clusters else "has no number of clusters"
            raise ValueError(
                f"This {self.estimator} has {self.argument}={self.default}, which is also its "
                f"default, and the case {case!r} {has}. Say which is meant: "
                f'"params": {{"n_clusters": {self.default}}} keeps {self.default}, and '
                f'"params": {{"n_clusters": "{CASE}"}} takes each case\'s own number.'
            )


def _held(holders: Sequence[Receiver]) -> tuple[dict[str, Any], Doubt | None]:
    """The numbers of clusters that nested estimators were given, by their paths.

    A number that equals its default is left to the case, and gives a `Doubt`.
    """
    counts, doubt = {}, None
    for each in holders:
        if each.value != each.default:
            counts[each.path] = each.value
        elif whole(1).test(each.default):
            doubt = Doubt(type(each.estimator).__name__, each.argument, each.default)
    return counts, doubt


def _is_case(value: Any) -> bool:
    return isinstance(value, str) and value == CASE


def with_count(
    method: Method, instance: Any, implied: Mapping[str, Any], own: Mapping[str, Any]
) -> tuple[dict[str, Any], Doubt | None]:
    """All parameters, among them `n_clusters` if it is fixed, under whichever name it was.

    `implied` comes with the method's name or its `instance`; `own` is what the sweep sets. Nested
    clusterers that differ in their numbers keep them under their own names.
    """
    params = {**implied, **own}
    holders = method.nested_receivers(params, "n_clusters")
    if not (holders or "n_clusters" in method.wants):
        return params, None
    for name in getattr(method.target, "replaces_n_clusters", ()):
        if params.get(name) is not None and params.setdefault("n_clusters", None) is not None:
            raise ValueError(f"{name} and n_clusters both set the number of clusters: keep one.")
    paths = [each.path for each in holders] or method.arguments.named("n_clusters")
    names = dict.fromkeys(["n_clusters", *paths])
    written = [name for name in names if name in own] or [n for n in names if n in params]
    if "n_clusters" in written and len(written) > 1:
        raise ValueError(f"{' and '.join(written)} both set the number of clusters: keep one.")
    if instance is not None and not holders:
        holders = [Receiver(path, instance, path) for path in paths]
    if "n_clusters" in written:
        holders = []
    counts, doubt = _held([each for each in holders if each.path not in written])
    counts |= {name: by_value(params[name]) for name in written if not _is_case(params[name])}
    for name, count in counts.items():
        if count is None or whole(1).test(count):
            continue
        if name.rpartition("__")[2] != "n_clusters":
            return params, None  # not a count, as in n_components=0.95
        raise ValueError(f"{name} must be {whole(1).text}, not {count!r}.")
    if counts.keys() == set(paths) and len(values := set(counts.values())) == 1:
        counts = {"n_clusters": values.pop()}
    return {k: v for k, v in params.items() if k not in names} | counts, doubt
