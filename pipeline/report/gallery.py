"""Chooses the cases whose pictures a report shows: the failures first."""

import io
import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from PIL import Image

from fuzzsweep.algorithms.scoring.agreement import agreement
from fuzzsweep.pipeline.report.document import Block, Exhibit, Gallery, Picture, data_url
from fuzzsweep.pipeline.report.gallery_figures import contact_sheet
from fuzzsweep.pipeline.report.scoreboard import Scoreboard
from fuzzsweep.pipeline.report.tiles import Strip, strip
from fuzzsweep.pipeline.report.wording import sentences
from fuzzsweep.pipeline.results.inputs import readable
from fuzzsweep.pipeline.results.results import Results

_SIDE = 400  # pixels
_MOST_ALGORITHMS, _MOST_DATASETS, _MOST_IN_FIGURE = 40, 4, 6
# Further cases are added to the chosen ones until the page has so many tiles, or so many bytes of
# them, or so many samples have been read.
_MOST_TILES, _MOST_BYTES, _MOST_SAMPLES = 400, 3_000_000, 30_000_000


def _scores(board: Scoreboard, scenes: Sequence[int]) -> pd.DataFrame:
    """(scenes, contenders) from the leader on, by the scenes' positions. Higher is better."""
    manifest = board.results.manifest
    contenders = board.order[: len(manifest.contending)]
    table = board.table[contenders].reset_index(drop=True).iloc[list(scenes)]
    return board.measure.sign * table.dropna(axis="columns", how="all")


def _disagreement(results: Results, scenes: Sequence[int]) -> pd.Series:
    """By scene, one minus the mean agreement of each algorithm's labels with the next one's."""
    shown, count, pairs = results.choices.shown, len(results.algorithms), []
    for scene in scenes:
        rows = [shown[scene, each] for each in range(count) if (scene, each) in shown]
        pairs += [(scene, rows[i - 1], row) for i, row in enumerate(rows) if len(rows) > 1]
    at, first, second = np.array(pairs, np.intp).reshape(-1, 3).T
    samples = np.split(results.rows.label_samples(np.concatenate([first, second])), 2)
    return 1 - pd.Series(agreement(samples[0], samples[1], None)).groupby(at).mean()


def _leading(results: Results, scores: pd.Series, count: int) -> list[int]:
    """The scenes with the highest scores, of different cases."""
    order = scores.dropna().sort_values(ascending=False, kind="stable").index
    return list(order[~results.scenes[order].droplevel(["noise", "level"]).duplicated()][:count])


def _reasons(board: Scoreboard, scenes: Sequence[int]) -> Iterator[tuple[int, str]]:
    """The scenes that a reader should see, and why. The figure has room for only the first."""
    results, scores = board.results, _scores(board, scenes)
    if not results.manifest.has_truth or scores.empty:
        gaps = _disagreement(results, scenes).sort_values(ascending=False, kind="stable")
        yield from ((scene, "The methods disagree most") for scene in _leading(results, gaps, 3))
        if len(gaps):
            yield gaps.index[len(gaps) // 2], "Median agreement"
            yield gaps.index[-1], "The methods agree most"
        return
    leader, own = scores.columns[0], scores.iloc[:, 0].dropna().sort_values(kind="stable")
    worst = _leading(results, -own, 3)
    ranges = scores.max(axis="columns") - scores.min(axis="columns")
    widest = _leading(results, ranges[ranges > 0], 2)
    yield worst[0], f"Worst of {leader}"
    yield own.index[(len(own) - 1) // 2], f"Median of {leader}"
    yield own.index[-1], f"Best of {leader}"
    yield from ((scene, "The methods disagree most") for scene in widest)
    below = set(own.index[: (len(own) - 1) // 2])
    yield from ((scene, f"Next worst of {leader}") for scene in worst[1:] if scene in below)
    datasets = own.groupby(results.scenes.get_level_values("dataset")[own.index], sort=False)
    if 1 < len(datasets) <= _MOST_DATASETS:
        seen = set(results.scenes.get_level_values("dataset")[worst])
        for dataset, scene in datasets.idxmin().items():
            if dataset not in seen:
                yield scene, f"Worst of {leader} in this dataset"


def _chosen(board: Scoreboard, scenes: Sequence[int]) -> dict[int, str]:
    """Every scene with its reason, if any. After the chosen come each algorithm's worst in turn."""
    reasons: dict[int, dict[str, None]] = {}
    for scene, reason in _reasons(board, scenes):
        reasons.setdefault(int(scene), {})[reason] = None
    chosen = {scene: ". ".join(texts) for scene, texts in reasons.items()}
    chosen = chosen or {scenes[0]: "The first case"}
    places = _scores(board, scenes).rank().min(axis="columns").sort_values(kind="stable")
    return chosen | {scene: "" for scene in places.index if scene not in chosen}


def _url(image: Image.Image | None) -> str:
    """Labels and small images are kept exactly."""
    if image is None:
        return ""
    content = io.BytesIO()
    if image.mode == "P" or image.width * image.height <= 128**2:
        image.save(content, "png", compress_level=4)
        return data_url(content.getvalue(), "image/png")
    image.save(content, "jpeg", quality=85)
    return data_url(content.getvalue(), "image/jpeg")


def _exhibit(scene: int, reason: str, drawn: Strip) -> Exhibit:
    pictures = [Picture(t.title, _url(t.image), _url(t.errors), t.score) for t in drawn.tiles]
    return Exhibit(scene, drawn.title, reason, pictures, drawn.aspect)


def _gallery(board: Scoreboard, scenes: Sequence[int], name: str, title: str) -> Gallery | None:
    results, algorithms = board.results, board.order[:_MOST_ALGORITHMS]
    chosen, exhibits, strips = _chosen(board, scenes), [], list[Strip]()
    size = samples = 0
    with_reason = sum(map(bool, chosen.values()))
    for scene, prepared in readable(chosen, results.prepared):  # one at a time: they may be large
        drawn = strip(results, scene, prepared, algorithms, _SIDE, results.rows.kept_map)
        reason = chosen[scene]
        exhibits.append(_exhibit(scene, reason, drawn))
        if len(strips) < _MOST_IN_FIGURE:
            strips.append(drawn._replace(title=": ".join(filter(None, [reason, drawn.title]))))
        size += sum(len(each.image) + len(each.errors) for each in exhibits[-1].pictures)
        samples += math.prod(prepared.case.shape) * len(drawn.tiles)
        is_full = len(exhibits) * len(drawn.tiles) > _MOST_TILES or samples > _MOST_SAMPLES
        is_due = len(exhibits) < with_reason
        if size > _MOST_BYTES * (2 if is_due else 1) or (is_full and not is_due):
            break
    if not strips:
        return None
    has_truth = results.manifest.has_truth
    legend = sentences(
        f"Each algorithm's median trial, with its {board.measure.title}.",
        "The noise is the first draw." if results.manifest.draws > 1 else "",
        f"Colours are matched to the first {'truth' if has_truth else 'algorithm'}.",
        "The methods disagree most where their scores are furthest apart." if has_truth else "",
        *dict.fromkeys(remark for each in strips for remark in each.remarks),
        f"These are {len(exhibits)} of {len(scenes):,}; results.show draws any."
        if len(exhibits) < len(scenes)
        else "",
        f"Only the first {_MOST_ALGORITHMS} algorithms are shown."
        if len(board.order) > _MOST_ALGORITHMS
        else "",
    )
    return Gallery(name, title, legend, partial(contact_sheet, strips), exhibits=exhibits)


def galleries(board: Scoreboard) -> Iterator[Block]:
    """One of images and one of tables."""
    results, manifest = board.results, board.results.manifest
    shown = results.choices.shown
    mapped = sorted({scene for (scene, _), row in shown.items() if results.rows.has_map[row]})
    if shown and not mapped:
        yield "There are no label maps to show. A run keeps them as it ends, unless told not to."
    for form, name, title in (
        ("image", "gallery", "Segmentations"),
        ("table", "scatter", "Clusters"),
    ):
        if scenes := [s for s in mapped if manifest.facts[manifest.scenes[s].recipe].form == form]:
            yield _gallery(board, scenes, name, title) or (
                f"The {form}s are not shown, because the store of cases cannot be read."
            )
