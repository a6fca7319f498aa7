"""A methods section: the protocol, seeds, versions and citations."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator

from fuzzsweep.algorithms import ALGORITHMS
from fuzzsweep.datasets.case import CaseInfo
from fuzzsweep.pipeline.report.verdict import unit_name
from fuzzsweep.pipeline.report.wording import counted, in_words, sentences
from fuzzsweep.pipeline.results.manifest import AlgorithmRecord, Manifest
from fuzzsweep.pipeline.results.results import Results
from fuzzsweep.pipeline.stats.significance import ALPHA

_MOST_NAMED = 6  # datasets
_SAMPLES = {"table": "samples", "image": "pixels", "volume": "voxels"}


def _algorithm(record: AlgorithmRecord, first: AlgorithmRecord) -> str:
    """`first` is the first algorithm of the same name, which is the one that is described."""
    if record is not first and record.name in ALGORITHMS:
        return f"{record.label} ({first.label} with other settings)"
    if built_in := ALGORITHMS.get(record.name):
        return f"{record.label} ({built_in.summary}; {built_in.paper})"
    if record.name == "masks":
        return f"{record.label} (masks made elsewhere)"
    return record.label if record.label == record.name else f"{record.label} ({record.name})"


def _between(counts: Iterable[int]) -> str:
    ordered = sorted(counts)
    return " to ".join(dict.fromkeys(f"{end:,}" for end in (ordered[0], ordered[-1])))


def _cases(noun: str, cases: list[tuple[str, CaseInfo]]) -> str:
    """The cases of one kind, each with its dataset's name, in one phrase however many they are."""
    sizes, infos = Counter(dataset for dataset, _ in cases), [info for _, info in cases]
    sources = counted(len(sizes), "dataset")
    if len(sizes) <= _MOST_NAMED:
        is_lone = len(sizes) in (1, len(cases))
        sources = in_words(name if is_lone else f"{name} ({n:,})" for name, n in sizes.items())
        sources = f"the dataset{'s' if len(sizes) > 1 else ''} {sources}"
    classes = [count for info in infos for count in info.classes]
    extent = [
        f"{_between(info.n_samples for info in infos)} {_SAMPLES[noun]}",
        f"{_between(info.bands for info in infos)} features" if noun == "table" else "",
        f"{_between(classes)} classes" if classes else "",
    ]
    return f"{counted(len(cases), noun)} from {sources}, with {in_words(filter(None, extent))}"


def _data(manifest: Manifest) -> str:
    kinds = defaultdict(list)
    for scene in {(each.dataset, each.case): each for each in manifest.scenes}.values():
        info = manifest.facts[scene.recipe]
        noun = "table" if info.form != "image" else "volume" if len(info.shape) == 3 else "image"
        kinds[noun].append((scene.dataset, info))
    levels: dict[str, set[float]] = defaultdict(set)
    for each in manifest.scenes:
        levels[each.noise].add(each.level)
    noises = [
        f"{noise} ({in_words(f'{level:g}' for level in sorted(values))})"
        for noise, values in levels.items()
        if noise != "none"
    ]
    return sentences(
        f"The data are {'; and '.join(_cases(*each) for each in kinds.items())}.",
        f"The added noise is {in_words(noises)}." if noises else "",
        f"Random noise is drawn {manifest.draws} times." if manifest.draws > 1 else "",
        clusters_from_truth(manifest),
    )


def clusters_from_truth(manifest: Manifest) -> str:
    told = {
        (each.dataset, each.case): each.clusters_from_truth
        and bool(manifest.facts[each.recipe].classes)
        for each in manifest.scenes
    }
    count = sum(told.values())
    which = "every case" if count == len(told) else f"{count:,} of the {len(told):,} cases"
    given = f"In {which}, a method that was given the number of clusters got it from the truth."
    return given if count else ""


def _pretrained(manifest: Manifest, software: Container[str]) -> str:
    """The library alone may be a user's, and `deep-regions` may have a user's features."""
    is_named = any(name in str(manifest.sweep) for name in ("dinov2", "deep-regions"))
    credit = "Pretrained features are DINOv2's (Oquab et al. 2024; Darcet et al. 2024)."
    return credit if is_named and "transformers" in software else ""


def _tuning(results: Results) -> str:
    manifest, sizes = results.manifest, Counter[int]()
    for block in manifest.blocks:
        sizes[block.algorithm] = max(sizes[block.algorithm], len(block.candidates))
    searches = [
        f"{each.search.evaluations} evaluations of Optuna's {each.search.sampler.upper()} sampler "
        f"(Akiba et al. 2019) for {each.label}"
        if each.search
        else f"a grid of {sizes[i]:,} for {each.label}"
        for i, each in enumerate(manifest.algorithms)
        if each.search or i in manifest.grids
    ]
    if not searches:
        return "No parameter was tuned."
    folds = f"The {unit_name(results)}s of a dataset form at most {manifest.folds} folds."
    return sentences(
        f"The search covered {in_words(searches, most=40)}.",
        f"Parameters are {results.selection}.",
        folds if "held-out" in results.choices.kinds else "",
    )


def methods(results: Results) -> Iterator[str]:
    manifest = results.manifest
    contenders = [each for each in manifest.algorithms if not each.ablation]
    firsts = {each.name: each for each in reversed(contenders)}
    ranked = (_algorithm(each, firsts[each.name]) for each in contenders)
    ablations = in_words((each.label for each in manifest.algorithms if each.ablation), most=100)
    yield sentences(
        f"We ran {in_words(ranked, most=100)}.",
        f"Ablations of {manifest.reference}, which are not ranked: {ablations}."
        if ablations
        else "",
        _data(manifest),
        f"Each setting had {counted(manifest.trials, 'trial')}. Noise and random starts derive",
        f"from the seed {manifest.sweep['seed']}, and every algorithm saw the same noisy data and",
        "the same seeds.",
        _tuning(results),
    )
    analysis = (
        f"Each {unit_name(results)} counts once in every mean, ranking and test. Algorithms are "
        "ranked by TOPSIS (Hwang and Yoon 1981) without normalisation. They are compared by "
        "Friedman's test (Demšar 2006) and by Wilcoxon's signed-rank test with Holm's correction "
        f"(Holm 1979; Benavoli et al. 2016) at the level {ALPHA}. The pairwise tests decide the "
        "winner and give the intervals of the ranks. Intervals are the sign test's for median "
        "differences and Fieller's (1954) for closeness, both with Bonferroni's correction."
    )
    software = {
        name: [each] for name, each in manifest.versions.items()
    } | results.rows.library_versions
    versions = (f"{name} {' and '.join(each)}" for name, each in software.items())
    yield sentences(
        f"Results are measured by {in_words((each.title for each in manifest.metrics), most=40)}.",
        analysis if results.manifest.has_truth else "",
        _pretrained(manifest, software),
        f"The software was {in_words(versions, most=40)}.",
    )
