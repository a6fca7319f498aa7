import io
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from reporting import HOSTILE, broken, entry, first_column, full_run, fussy, pictures, tables
from scipy import stats
from sweeping import command, planned, run_here

import fuzzsweep
from fuzzsweep.pipeline.cli.summary import print_ranking
from fuzzsweep.pipeline.report.canvas import styled
from fuzzsweep.pipeline.report.contents import Contents
from fuzzsweep.pipeline.report.document import blocks_of
from fuzzsweep.pipeline.report.latex import as_latex, escape
from fuzzsweep.pipeline.report.methods import methods
from fuzzsweep.pipeline.report.table import Table, numbers, words
from fuzzsweep.pipeline.report.tiles import matching
from fuzzsweep.pipeline.report.verdict import on_each_dataset
from fuzzsweep.pipeline.report.wording import short_names
from fuzzsweep.pipeline.report.write import write_report

SMALL = {"metrics": ["nmi"], "datasets": [pictures(2)], "algorithms": [entry("a")]}


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return full_run(tmp_path_factory.mktemp("report"))


def read(results, name):
    return pd.read_csv(results.folder / "tables" / f"{name}.csv", dtype=str, keep_default_na=False)


def typeset(results, name):
    """A Markdown table's rows, by their first cell."""
    lines = (results.folder / "tables" / f"{name}.md").read_text(encoding="utf-8").splitlines()
    heading, _, *rows = (line[2:-2].replace("**", "").split(" | ") for line in lines[2:])
    return pd.DataFrame(rows, columns=heading).set_index(heading[0])


def page_of(results):
    return (results.folder / "report.html").read_text(encoding="utf-8")


def test_every_table_and_figure_is_there_in_each_format(results):
    for_papers = "dice-means voi-means dice-classes dice-ranking dice voi ods-ois"
    others = (
        "all-scores rankings tests voi-ranking dice-best-five voi-best-five "
        "dice-published dice-per-class parameters optimism importance seconds"
    )
    expected = {f"{stem}.{end}" for stem in for_papers.split() for end in ("csv", "md", "tex")}
    expected |= {f"{stem}.csv" for stem in others.split()}
    assert {f.name for f in results.folder.glob("tables/*")} == expected
    figures = {"ranking", "critical-difference", "noise", "gallery", "grids", "searches", "time"}
    figures |= {"sensitivity"}
    expected = {f"{name}.{suffix}" for name in figures for suffix in ("pdf", "png")}
    assert {f.name for f in results.folder.glob("figures/*")} == expected
    assert set(results.figures()) == figures


def test_the_page_leads_with_the_answer(results):
    assert "<h1>ours wins on Dice coefficient, significantly</h1>" in page_of(results)
    assert "n = 10 cases" in page_of(results)  # and not 20 scenes or 120 fits
    assert "every case, a method that was given the number of clusters got it" in page_of(results)
    assert "ours wins on Dice" in results._repr_html_()
    assert "<script>" not in results._repr_html_()


def test_cells_follow_from_the_selected_fits(results):
    fits = results.selected.query("algorithm == 'ours' and case == 'p1' and noise == 'none'").dice
    top = fits.nlargest(5).mean()
    cell = read(results, "dice").loc[2, ["ours", "ours sd"]]
    assert cell.tolist() == [f"{fits.mean():.4f}", f"{fits.std():.4f}"]
    five = read(results, "dice-best-five").loc[2]
    assert [five["ours best five"], five["ours mean"]] == [f"{top:.4f}", f"{fits.mean():.4f}"]
    assert "best five trials are chosen with the true labels" in five["note"]
    assert not read(results, "dice-published").filter(like="published").eq("").all().any()
    beside = read(results, "dice-published")[["ours published", "ours ours", "ours difference"]]
    assert beside.loc[2].tolist() == ["0.7500", f"{top:.4f}", f"{top - 0.75:+.4f}"]
    assert beside.iloc[0, ::2].tolist() == ["", ""]
    classes = read(results, "dice-per-class").query("case == 'p1' and noise == 'none'")
    assert classes["ours"].astype(float).mean() == pytest.approx(fits.mean(), abs=1e-4)
    unrounded = read(results, "all-scores").set_index(["algorithm", "case", "noise", "metric"])
    assert float(unrounded["mean"]["ours", "p1", "none", "dice"]) == pytest.approx(fits.mean())


def test_the_reference_is_tested_on_case_means_and_ablations_are_apart(results):
    means = results.selected.pivot_table("voi", "case", "algorithm")
    tests = read(results, "tests").query("metric == 'voi'").set_index("family")
    row = tests.loc["rivals"].iloc[0]
    assert row["second"] == HOSTILE[0]
    assert row["difference mean"] == f"{(means['ours'] - means[HOSTILE[0]]).mean():+.4f}"
    assert row["corrected p"] == f"{3 * stats.wilcoxon(means['ours'], means[HOSTILE[0]])[1]:.4f}"
    assert row["win"] == "10"
    assert tests.loc[["ablations"], "second"].tolist() == [HOSTILE[3]]
    assert len(ranked := set(read(results, "voi-ranking")["algorithm"])) == 4
    assert not ranked & {HOSTILE[3], "one cluster"}


def test_every_oracle_table_says_so_with_the_honest_figure(results):
    honest = f"{results.reselected('held-out').table('dice')['ours'].mean():.4f}"
    for file in results.folder.glob("tables/*"):
        text = file.read_text(encoding="utf-8")
        assert "Oracle parameters" in text, file.name
        assert honest in text or file.name.startswith(("voi", "seconds", "importance")), file.name
    assert f"Honest mean dice, held-out: ours {honest} (oracle" in read(results, "dice")["note"][0]
    assert typeset(results, "dice")["ours"]["Mean, honest"] == honest


def test_baselines_are_the_scores_of_one_cluster_and_of_tiles(results):
    truth = results.prepared(0).case.truths[0].codes
    rows, columns = np.indices(truth.shape)
    tiles = rows * 3 // truth.shape[0] * 3 + columns * 3 // truth.shape[1]
    expected = [fuzzsweep.score(guess, truth, "voi")["voi"] for guess in (0 * tiles, tiles)]
    np.testing.assert_allclose(results.baselines("voi").iloc[0], expected)
    assert read(results, "voi")["3 × 3 tiles"][0] == f"{expected[1]:.4f}"


def test_baselines_pass_over_ignored_samples_and_give_a_table_no_tiles(tmp_path):
    truth = np.array([[0, 0, 0, 1, 9, 9]])
    picture = {"kind": "images", "images": truth / 9, "truth": truth, "ignore": 9}
    table = {"kind": "table", "data": truth.T, "label": truth[0]}
    sweep = {"datasets": [picture, table], "algorithms": ["kmeans"]}
    np.testing.assert_array_equal(
        run_here(sweep, tmp_path).baselines("ca"), [[0.75, 0.75], [0.5, np.nan]]
    )


def test_a_label_map_is_the_median_trial(results):
    labels = results.labels("ours", "p1", "none")
    fits = results.selected.query("algorithm == 'ours' and case == 'p1' and noise == 'none'").dice
    truth = results.prepared(2).case.truths[0].codes
    assert fuzzsweep.score(labels, truth, "dice")["dice"] == pytest.approx(sorted(fits)[2])
    with pytest.raises(ValueError, match="2 cases match: give noise and level"):
        results.labels("ours", "p1")


@given(st.permutations(range(5)))
def test_gallery_colours_follow_the_truth(order):
    truth = np.array([0, 0, 1, 1, 1, 2, 2, -1, 3, 3, 3])
    labels = np.array(order)[[0, 0, 1, 1, 4, 2, 2, 2, 3, 3, 3]]
    assert matching(labels, truth, 5)[labels].tolist() == [0, 0, 1, 1, 4, 2, 2, 2, 3, 3, 3]


def test_means_count_each_group_once_and_keep_a_failure_in_sight(tmp_path):
    dataset = pictures(4) | {"group": "^(.)"}
    for key in ("images", "truth"):
        dataset[key] = dict(zip(["a0", "a1", "a2", "b0"], dataset[key].values(), strict=True))
    algorithms = [entry("a"), {"name": fussy, "label": "fussy"}]
    sweep = SMALL | {"datasets": [dataset], "algorithms": algorithms}
    results = run_here(sweep, tmp_path)
    means, scores = results.means("nmi"), results.fits.query("algorithm == 'a'")["nmi"].to_numpy()
    assert means.index.names == ["dataset", "noise", "level"]
    assert means.loc[("bands", "none", 0), "a"] == pytest.approx(
        (scores[:3].mean() + scores[3]) / 2
    )
    assert means["fussy"].isna().all()


def drawn(figure):
    return [np.asarray(each.get_array()) for each in figure.axes[0].images]


def test_show_draws_any_case_with_its_errors_in_red(results):
    figure = results.show("p1", "none", algorithms=["ours"], errors=True)
    _, _, errors = drawn(figure)
    labels, truth = results.labels("ours", "p1", "none"), results.prepared(2).case.truths[0].codes
    assert 0 < (labels != truth).mean() < 0.5
    np.testing.assert_array_equal((errors == (204, 0, 0)).all(axis=-1), labels != truth)
    assert Image.open(io.BytesIO(figure._repr_png_()[0])).width > 500
    with pytest.raises(ValueError, match="ours"):
        results.show("p1", "none", algorithms=["uors"])


def test_a_class_keeps_its_colour_where_another_is_missing(tmp_path):
    truths = {"whole": np.array([[0, 1, 2, 2]] * 4), "lacking": np.array([[1, 1, 2, 2]] * 4)}
    images = {name: truth / 2 for name, truth in truths.items()}
    dataset = {"kind": "images", "images": images, "truth": truths}
    results = run_here(SMALL | {"datasets": [dataset]}, tmp_path)
    whole, lacking = (drawn(results.show(name))[1] for name in truths)
    np.testing.assert_array_equal(whole[:, 1:], lacking[:, 1:])
    assert len(np.unique(whole[0], axis=0)) == 3


@given(st.sets(st.text("ab 1", min_size=1, max_size=60), max_size=8), st.integers(7, 40))
def test_no_two_methods_get_the_same_short_name(names, most):
    short = short_names(names, most)
    assert len(set(short.values())) == len(names)
    assert all(len(text) <= most + 3 for text in short.values())


def test_a_heat_map_carries_its_numbers_on_a_calm_scale(tmp_path):
    grid = {"cut": [0.5, 0.501], "blur": [0, 0.001]}
    results = run_here(SMALL | {"algorithms": [entry("a", grid=grid)]}, tmp_path)
    (axes,), means = results.figures()["grids"].axes, results.fits.groupby("params")["nmi"].mean()
    assert sorted(float(each.get_text()) for each in axes.texts) == sorted(means.round(4))
    assert np.ptp(means) < 0.05
    assert np.ptp(axes.collections[0].get_clim()) == pytest.approx(0.1)


def test_methods_summarise_many_tables_in_a_sentence(tmp_path):
    rng = np.random.default_rng(0)
    datasets = [
        {"name": f"t{n}", "kind": "table", "data": rng.random((n, 2)), "label": np.arange(n) % 2}
        for n in range(10, 52)
    ]
    results = run_here({"datasets": datasets, "algorithms": [{"name": first_column}]}, tmp_path)
    sentence = "42 tables from 42 datasets, with 10 to 51 samples, 2 features and 2 classes."
    assert sentence in next(methods(results))


def test_no_csv_cell_is_a_formula(results):
    for file in results.folder.glob("tables/*.csv"):
        cells = pd.read_csv(file, header=None, dtype=str).stack()
        assert not cells.str.startswith("=").any(), file.name
    assert "'=1+1" in read(results, "dice").columns


@needs("pdflatex")
@needs("pdftotext")
def test_latex_compiles_and_names_stay_text(results, tmp_path):
    every = "".join(map(chr, range(1, 0x500)))
    column = words("*", (every[i : i + 8] for i in range(0, len(every), 8)))
    parts = [as_latex(Table("t", every[:200], [column]), "t")]
    parts += [file.read_text(encoding="utf-8") for file in results.folder.glob("tables/*.tex")]
    start = r"\documentclass{article}\usepackage{booktabs}\textwidth=6.5in\begin{document}"
    # Without its box, a table that is wider than the page makes LaTeX complain.
    body = "\\clearpage\n".join(parts).replace(r"\makebox[\linewidth]", "")
    (tmp_path / "all.tex").write_text(f"{start}\n{body}\\end{{document}}", encoding="utf-8")
    line = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1000:]
    text = subprocess.check_output(["pdftotext", "all.pdf", "-"], cwd=tmp_path, text=True)
    assert all(name in "".join(text.split()) for name in ("<script>", "=1+1", "b&50%"))
    assert "Overfull \\hbox" not in done.stdout[done.stdout.index("[5]") :]


def test_the_best_is_bold_whichever_way_is_better(results):
    for metric in ("dice", "voi"):
        best = read(results, metric)["ours"][0]
        assert f"**{best}**" in (results.folder / f"tables/{metric}.md").read_text(encoding="utf-8")
        bold = rf"\textbf{{{best}}}"
        assert bold in (results.folder / f"tables/{metric}.tex").read_text(encoding="utf-8")


def test_with_nothing_new_nothing_is_drawn_or_imported(results):
    code = (
        "import sys, fuzzsweep; from fuzzsweep.pipeline.report.write import write_report;"
        "write_report(fuzzsweep.load('.'));"
        "print({'matplotlib', 'jinja2', 'zarr'} & {*sys.modules})"
    )
    before = (results.folder / "report.html").stat().st_mtime_ns
    output = subprocess.check_output([sys.executable, "-c", code], cwd=results.folder, text=True)
    assert output == "set()\n"
    assert (results.folder / "report.html").stat().st_mtime_ns == before


def test_stale_files_go_and_the_users_stay(tmp_path):
    run_here(SMALL | {"metrics": ["nmi", "ri"]}, tmp_path, report=True)
    for name in ("mine.csv", "ri.tex"):
        (tmp_path / "tables" / name).write_text("mine")
    results = run_here(SMALL, tmp_path, report=True)
    assert {f.name for f in tmp_path.glob("tables/[mr]i*")} == {"mine.csv", "ri.tex"}
    (tmp_path / "tables/nmi.md").unlink()
    write_report(results)
    assert (tmp_path / "tables/nmi.md").exists()


def test_a_failure_is_listed_and_never_averaged_away(tmp_path):
    algorithms = [entry("a"), {"name": fussy, "label": "fussy"}]
    sweep = SMALL | {"datasets": [pictures(3)], "algorithms": algorithms, "label_maps": "none"}
    results = run_here(sweep, tmp_path, report=True)
    assert "On the 2 of 3 cases that all have. Incomplete: fussy." in page_of(results)
    assert "too few for significance" in page_of(results)
    assert "no label maps" in page_of(results)
    assert read(results, "nmi-ranking-complete")["algorithm"].tolist() == ["a"]
    means = typeset(results, "nmi")
    assert means["fussy"]["Mean"] == "–"
    assert means["a"]["Mean, 2 in common"] == f"{results.table()['a'][1:].mean():.4f}"
    listed = read(results, "problem-fits")[["case", "status", "cause"]].to_numpy().tolist()
    assert listed == [["p0", "failed", "RuntimeError: <b>too narrow</b>"]]


@pytest.fixture(scope="module")
def uneven(tmp_path_factory):
    """`fussy` fails on the first case of one dataset."""
    images = pictures(7)
    datasets = [
        images | {"name": "narrow", "cases": ["p0", "p1", "p2", "p3"]},
        images | {"name": "wide", "cases": ["p4", "p5", "p6"]},
    ]
    sweep = SMALL | {
        "trials": 2,
        "draws": 2,
        "noise": [{"kind": "gaussian", "std": 1 / 30}],
        "datasets": datasets,
        "algorithms": [entry("a", params={"blur": 0.2}), entry("b"), {"name": fussy}],
    }
    return run_here(sweep, tmp_path_factory.mktemp("uneven"), report=True)


def test_the_means_on_the_cases_in_common_have_their_own_spread(uneven):
    table = read(uneven, "nmi-means")
    assert table[["dataset", "cases", "n"]].to_numpy().tolist() == [
        ["narrow", "all", "4"],
        ["narrow", "in common", "3"],
        ["wide", "all", "3"],
    ]
    fits = uneven.fits.query("algorithm == 'a' and dataset == 'narrow'")
    for row, some in enumerate([fits, fits.query("case != 'p0'")]):
        repeats = some.groupby(["draw", "trial"])["nmi"].mean()
        assert table["a"][row] == f"{repeats.mean():.4f}"
        assert table["a sd"][row] == f"{repeats.std():.4f}"


def test_one_failing_method_leaves_the_others_their_ranking_on_a_whole_dataset(uneven):
    table = read(uneven, "rankings-complete").set_index("algorithm")
    assert table[["dataset", "n"]].to_numpy().tolist() == [["narrow", "4"]] * 2
    means = uneven.fits.query("dataset == 'narrow'").groupby("algorithm")["nmi"].mean()
    assert table["mean"].to_dict() == {name: f"{means[name]:.4f}" for name in "ab"}
    narrow, wide = on_each_dataset(Contents(uneven).boards[0])
    assert f"Among the complete ones, {means[['a', 'b']].idxmax()} leads" in narrow
    assert "Among" not in wide
    shown = {each.name: each for each in blocks_of(Table, Contents(uneven).sections())}
    assert shown["rankings-complete"].columns[0].texts == ["narrow", "narrow"]


def only_narrow(image):
    if image.shape[1] > 20:
        raise RuntimeError("too wide")
    return (image > 0.3).astype(int)


def test_methods_that_share_no_case_are_not_called_complete(tmp_path):
    algorithms = [entry("a"), {"name": fussy, "label": "f"}, {"name": only_narrow, "label": "n"}]
    doubts = Contents(run_here(SMALL | {"algorithms": algorithms}, tmp_path)).answer.doubts
    openings = {each.split(",")[0] for each in doubts if each.startswith("Among")}
    assert openings == {"Among a and f", "Among a and n"}


def test_a_row_of_problems_names_its_fits_and_leads_to_their_case(uneven):
    rows = read(uneven, "problem-fits")
    assert rows[["dataset", "case", "draw", "trials"]].to_numpy().tolist() == [
        ["narrow", "p0", "0", "all"],
        ["narrow", "p0", "1", "all"],
    ]
    printed = float(rows["level"][0])
    assert printed != 1 / 30
    assert (uneven.labels("a", "p0", level=printed) == uneven.labels("a", "p0", level=1 / 30)).all()
    with pytest.raises(ValueError, match="not its row"):
        uneven.label_map(uneven.fits.iloc[0])


def test_the_label_of_every_axis_lies_within_its_panel(tmp_path):
    search = {"evaluations": 4, "space": {"cut": {"low": 0.49, "high": 0.51}}}
    algorithms = [entry("a", optuna=search), entry("b", grid={"cut": [0.4, 0.5]})]
    sweep = SMALL | {"metrics": ["ari"], "select": "oracle", "algorithms": algorithms}
    figures = run_here(sweep, tmp_path).figures()
    for name in ("sensitivity", "searches", "grids", "time"):
        figure = figures[name]
        with styled():
            figure.draw_without_rendering()
        for axes, (left, top, width, height) in zip(figure.axes, figure.cells, strict=False):
            label = axes.yaxis.label.get_window_extent().transformed(
                figure.dpi_scale_trans.inverted()
            )
            assert left <= label.x0 < label.x1 <= left + width, name
            assert top <= figure.get_figheight() - label.y1 <= top + height - label.height, name


def test_latex_makes_no_dash_or_quotation_mark_of_a_name():
    assert escape("a---b f'' 1,,2") == "a-{}-{}-b f'{}' 1,{},2"


def test_a_run_without_truth_names_no_winner(tmp_path):
    algorithms = [entry("a", grid={"cut": [0.4, 0.5]}), entry("b")]
    sweep = {"datasets": [pictures(1, truth=False)], "algorithms": algorithms}
    results = run_here(sweep, tmp_path, report=True)
    assert "<h1>Without a truth, there is no winner</h1>" in page_of(results)
    assert "<b>0." not in page_of(results)
    assert not list(tmp_path.glob("*/*ranking*"))
    assert read(results, "agreement")["b"][0] == f"{results.agreement()['b']['a']:.4f}"


def test_tables_get_scatter_plots_and_a_metric_may_have_any_name(tmp_path):
    def odd(labels, truth):
        return np.inf if labels[0] else -1e30

    metrics = ["ca", *({"name": odd, "label": n} for n in ("../Seconds", "Parameters", "Aux"))]
    algorithms = [{"name": first_column, "label": "x"}, entry("needs an image")]
    sweep = {
        "trials": 2,
        "metrics": metrics,
        "datasets": tables(tmp_path),
        "algorithms": algorithms,
    }
    results = run_here(sweep, tmp_path / "run", report=True)
    assert {f.stem for f in results.folder.glob("figures/*")} == {"scatter"}
    assert (results.folder / "tables/_seconds.csv").exists()
    assert (results.folder / "tables/aux_.csv").exists()  # aux.csv is a device on Windows
    assert "Left out, with no result: needs an image." in page_of(results)


def test_a_run_in_which_everything_failed_has_a_report(tmp_path):
    algorithms = [{"name": broken}, entry("b", grid={"cut": ["x", "y"]})]
    results = run_here(
        SMALL | {"algorithms": algorithms, "select": "oracle"}, tmp_path, report=True
    )
    assert "<h1>There are no results</h1>" in page_of(results)


def test_methods_cite_the_built_in_algorithms(results):
    record = results.manifest.algorithms[0].model_copy(update={"name": "fcm"})
    other = fuzzsweep.load(results.folder)
    other.manifest.algorithms[0] = record
    text = " ".join(methods(other))
    assert "ours (Fuzzy c-means; Bezdek 1981)" in text
    assert all(part in text for part in ("the seed 0", "a grid of 4", f"numpy {np.__version__}"))


def test_a_run_that_has_only_begun_has_a_report(tmp_path):
    search = {"evaluations": 2, "space": {"cut": {"low": 0.0, "high": 1.0}}}
    sweep = SMALL | {"algorithms": [entry("a", optuna=search), entry("b", grid={"cut": [0, 1]})]}
    planned(sweep, tmp_path).manifest(None, {}).write(tmp_path)
    results = fuzzsweep.load(tmp_path)
    results.report()
    assert "Partial: the run has not finished." in page_of(results)
    assert "0 of 4 fits" in page_of(results)


def test_a_store_that_cannot_be_opened_costs_only_the_pictures(tmp_path):
    results = run_here(SMALL, tmp_path)
    shutil.rmtree(tmp_path / "cases.zarr")
    results.manifest.stores = ["no-such-protocol://cases"]
    results.report()
    assert "store of cases cannot be read" in page_of(results)
    assert list(read(results, "nmi").columns) == ["case", "a", "one cluster", "3 × 3 tiles"]


def test_every_part_of_a_very_wide_table_has_the_reference():
    columns = [numbers(f"method {i}", [i / 10_000]) for i in range(24)]
    table = Table("t", "Wide", [words("case", ["name"]), *columns], anchor="method 7")
    parts = as_latex(table, "t").split(r"\caption")[1:]
    assert len(parts) > 1
    assert all("name &" in part and "0.0007" in part for part in parts)
    assert sum(part.count(" 0.00") - 1 for part in parts) == 23
    assert not any("resizebox" in part for part in parts)


def test_identical_algorithms_tie(tmp_path):
    results = run_here(SMALL | {"algorithms": [entry("a"), entry("b")]}, tmp_path)
    assert Contents(results).answer.headline == "a and b tie on NMI"


def test_a_partial_run_without_its_store_is_reported_as_partial(results, tmp_path):
    run = shutil.copytree(results.folder, tmp_path / "run", ignore=shutil.ignore_patterns("cases*"))
    (journal,) = run.glob("journal/*")
    journal.write_bytes(journal.read_bytes()[: journal.stat().st_size // 3])
    done = command("report", run, cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert "store of cases cannot be read" in (run / "report.html").read_text(encoding="utf-8")
    assert not (run / "figures/gallery.png").exists()
    assert all("Partial" in file.read_text(encoding="utf-8") for file in run.glob("tables/*"))


def test_every_outlet_says_that_the_tests_overrule_topsis(tmp_path, capsys):
    truth = np.repeat([0, 1], 50).reshape(10, 10)

    def wrong(image, usually, rarely):
        return np.arange(100) >= 50 - (rarely if image[0, 0] * 255 < 1.5 else usually)

    images = [np.full((10, 10), i, np.uint8) for i in range(30)]
    sweep = {
        "metrics": ["ca"],
        "datasets": [{"kind": "images", "images": images, "truth": [truth] * 30}],
        "algorithms": [
            {"name": wrong, "label": "A", "params": {"usually": 16, "rarely": 40}},
            {"name": wrong, "label": "B", "params": {"usually": 20, "rarely": 20}},
        ],
    }
    results = run_here(sweep, tmp_path, report=True)
    print_ranking(results)
    finding = "The tests find A significantly better than B (win/tie/loss 28/0/2"
    for text in (page_of(results), results._repr_html_(), capsys.readouterr().out):
        assert "A wins on Clustering accuracy, significantly, although TOPSIS puts B first" in text
        assert finding in text
    assert "The mean score of A is 0.8240, against 0.8000 for B" in page_of(results)
    assert "The mean difference per case is +0.0240 (win/tie/loss" in page_of(results)
    assert finding in (tmp_path / "tables/ca-ranking.tex").read_text(encoding="utf-8")
    assert finding in command("rank", tmp_path, cwd=tmp_path).stdout
    ranks = read(results, "ca-ranking")[["algorithm", "rank by TOPSIS", "rank by the tests to"]]
    assert ranks.to_numpy().tolist() == [["B", "1", "2"], ["A", "2", "1"]]
