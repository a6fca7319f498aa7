"""The report in a browser, on six kinds of run. Each page is opened alone, away from its run."""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reporting import HOSTILE, entry, fussy, pictures, tables
from sweeping import run_here

import fuzzsweep

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
NOISE = ["none", {"kind": "gaussian", "std": 0.1}]
PAPER_WIDTH = 688  # pixels: A4 within the page's margins


def grouped(folder):
    """The lower cut leads on the dim images, and the higher on the bright ones."""
    bright, dim = pictures(6), pictures(4)
    dim["images"] = {name: image // 2 for name, image in dim["images"].items()}
    for dataset, subject in ((bright, "s"), (dim, "t")):
        for key in ("images", "truth"):
            dataset[key] = {
                f"{subject}{i // 2}-{i}": x for i, x in enumerate(dataset[key].values())
            }
        dataset |= {"group": r"^(\w+)-", "class_names": {0: "ground", 1: HOSTILE[0]}}
    return {
        "name": "<img src=x onerror=alert(1)>",
        "draws": 2,
        "metrics": ["dice", "voi"],
        "reference": "high",
        "datasets": [bright | {"name": "bright"}, dim | {"name": HOSTILE[1]}],
        "noise": NOISE,
        "algorithms": [
            entry(HOSTILE[0], params={"cut": 0.25}),
            entry("high", grid={"cut": [0.45, 0.5], "blur": [0, 0.1]}),
            entry(HOSTILE[2], params={"blur": 0.3}),
            entry(HOSTILE[3], params={"cut": 0.7}, ablation=True),
        ],
    }


def large(folder):
    rng = np.random.default_rng(0)
    truths = rng.random((500, 4, 4)).repeat(3, 1).repeat(3, 2) > 0.5
    grain = rng.normal(size=truths.shape) * rng.uniform(5, 50, (500, 1, 1))
    images = (80 + 100 * truths + grain).clip(0, 255).astype(np.uint8)
    name = "A method with a long name, variant {} of the same long family"
    return {
        "metrics": ["ca"],
        "datasets": [{"kind": "images", "images": list(images), "truth": list(truths)}],
        "algorithms": [entry(name.format(i), params={"cut": 0.3 + i / 30}) for i in range(12)],
    }


def searched(folder):
    space = {"cut": {"low": 0.1, "high": 0.9}, "blur": {"low": 0.001, "high": 0.02, "log": True}}
    return {
        "select": "oracle",
        "datasets": [pictures(2)],
        "algorithms": [entry(HOSTILE[0], optuna={"evaluations": 20, "space": space}), entry("b")],
    }


def partial(folder):
    algorithms = [entry(HOSTILE[0]), entry("b", params={"blur": 0.2})]
    return {"trials": 2, "datasets": [pictures(8)], "noise": NOISE, "algorithms": algorithms}


def unlabelled(folder):
    algorithms = [entry(HOSTILE[0], grid={"cut": [0.4, 0.5]}), entry("b", params={"blur": 0.2})]
    return {"datasets": [pictures(4, truth=False)], "algorithms": algorithms}


def troubled(folder):
    algorithms = [
        {"name": fussy, "label": "fussy"},
        entry(HOSTILE[0], grid={"cut": [0.5, "not a number"]}),
        entry("b"),
    ]
    return {"datasets": [pictures(4), tables(folder)[0]], "algorithms": algorithms}


SWEEPS = [grouped, large, searched, partial, unlabelled, troubled]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Gives the results of a sweep, which runs only once."""
    done = {}

    def results_of(sweep):
        if sweep not in done:
            folder = tmp_path_factory.mktemp(sweep.__name__)
            run_here(sweep(folder), folder / "run")
            if sweep is partial:
                (journal,) = folder.glob("run/journal/*")
                journal.write_bytes(journal.read_bytes()[: journal.stat().st_size // 3])
            done[sweep] = fuzzsweep.load(folder / "run")
            shutil.copy(done[sweep].report(), folder / "alone.html")
        return done[sweep]

    return results_of


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser, run):
    """Opens a sweep's page. Any request, alert or message in the console fails the test."""
    page, events = browser.new_page(viewport={"width": 1280, "height": 800}, offline=True), []

    def open_page(sweep):
        address = (run(sweep).folder.parent / "alone.html").as_uri()
        own = ("data:", "blob:", address)
        for kind in ("console", "pageerror", "dialog"):
            page.on(kind, lambda event: events.append(event))
        page.on("request", lambda sent: sent.url.startswith(own) or events.append(sent.url))
        page.goto(address)
        return page

    yield open_page
    page.close()
    assert events == []


def table(page, name):
    return page.locator(f"figure.table[data-name='{name}']").first


def exported(page, figure, kind):
    with page.expect_download() as download:
        figure.get_by_text(kind, exact=True).click()
    return Path(download.value.path()).read_bytes()


@pytest.mark.parametrize("sweep", SWEEPS)
def test_a_page_fits_a_desk_a_phone_and_paper(visit, run, sweep):
    page, labels = visit(sweep), set(run(sweep).algorithms)
    assert labels <= set(page.locator("#means th").all_text_contents())
    assert page.locator("script:not([type]), img[onerror], td b b").count() == 0
    assert page.evaluate(
        "document.images.length && [...document.images].every(e => e.naturalWidth)"
    )
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width
    scales = "all => all.map(e => e.getBoundingClientRect().width / e.viewBox.baseVal.width)"
    assert all(pixels_per_inch > 96 for pixels_per_inch in page.locator("svg").evaluate_all(scales))
    page.set_viewport_size({"width": PAPER_WIDTH, "height": 800})
    page.emulate_media(media="print")
    page.wait_for_selector("table.paper")
    edges = page.locator("table").evaluate_all("all => all.map(e => e.offsetLeft + e.offsetWidth)")
    assert 0 < min(edges) <= max(edges) <= PAPER_WIDTH
    assert labels <= set(page.locator("#means th").all_text_contents())


def test_each_dataset_has_its_own_means_leader_and_classes(visit, run):
    page, results = visit(grouped), run(grouped)
    assert f"high on bright; {HOSTILE[0]} on {HOSTILE[1]}" in page.locator("header").inner_text()
    means = table(page, "dice-means")
    assert "over 2 draws of the noise" in means.locator("figcaption").inner_text()
    assert "unranked ablation" in means.locator("thead").inner_text()
    means.get_by_label("dataset").select_option("bright")
    clean, noisy = means.locator("tbody tr").all_inner_texts()
    fits = results.selected.query("dataset == 'bright' and algorithm == 'high' and level > 0")
    assert f"{fits['dice'].mean():.4f}" in noisy
    assert f"± {fits.groupby('draw')['dice'].mean().std():.4f}" in noisy
    assert "±" not in clean
    assert HOSTILE[0] in table(page, "dice-classes").locator("tbody").inner_text()


def test_what_is_exported_is_what_is_on_screen(visit, run):
    page, folder = visit(grouped), run(grouped).folder
    for name in ("dice-means", "dice"):
        for kind, suffix in {"CSV": "csv", "Markdown": "md", "LaTeX": "tex"}.items():
            written = (folder / f"tables/{name}.{suffix}").read_bytes()
            assert exported(page, table(page, name), kind) == written
    cases = table(page, "dice")
    cases.get_by_label("noise").select_option("gaussian")
    cases.get_by_role("button", name="high").click()
    rows = pd.read_csv(io.BytesIO(exported(page, cases, "CSV")))
    assert rows["case"].tolist() == cases.locator("tbody button").all_inner_texts()
    assert len(rows) == 10
    assert rows["high"].is_monotonic_increasing
    figure = page.locator("figure[data-name=ranking]")
    assert exported(page, figure, "PDF") == (folder / "figures/ranking.pdf").read_bytes()
    assert exported(page, figure, "PNG") == (folder / "figures/ranking.png").read_bytes()


def test_sorting_finds_the_worst_of_all_cases_and_leads_to_its_picture(visit, run):
    page, results = visit(large), run(large)
    cases, leader = table(page, "ca"), results.rank().index[0]
    assert cases.locator("thead tr:last-child th").nth(1).text_content() == leader
    assert cases.locator("tbody tr").count() < 500
    cases.get_by_role("button", name=leader).click()
    worst, first = results.table()[leader].idxmin()[1], cases.locator("tbody button").first
    assert first.inner_text() == worst
    left = first.bounding_box()["x"]
    assert cases.locator(".scroll").evaluate("e => { e.scrollLeft = 300; return e.scrollLeft }")
    assert first.bounding_box()["x"] == left
    first.click()
    viewer = page.locator("dialog")
    assert viewer.locator("h3").inner_text().startswith(f"Worst of {leader}")
    assert viewer.locator("h3").inner_text().endswith(worst)
    assert viewer.locator(".large img:visible").bounding_box()["width"] > 400
    viewer.get_by_label("Show errors").check()
    assert viewer.locator(".large img:visible").get_attribute("class") == "errors"
    reasons = " ".join(page.locator("#gallery h3 b").all_text_contents())
    assert all(word in reasons for word in ("Median of", "Best of", "disagree most"))


def test_a_search_shows_which_parameter_matters(visit):
    page = visit(searched)
    assert page.locator("figure[data-name=sensitivity] svg").count() == 2
    first = table(page, "importance").locator("tbody tr").first.locator("td").all_inner_texts()
    assert first[:2] == [HOSTILE[0], "cut"]


def test_a_partial_run_says_so_with_every_table(visit):
    page = visit(partial)
    assert "Partial: the run has not finished." in page.locator("header").inner_text()
    assert all("Partial" in text for text in page.locator("figcaption").all_text_contents())


def test_without_a_truth_nothing_is_best_or_wrong(visit):
    page = visit(unlabelled)
    assert page.locator("td b, .switch").count() == 0
    assert "The methods disagree most" in page.locator("#gallery").inner_text()


def test_problems_say_whose_chosen_settings_they_affect(visit):
    page = visit(troubled)
    rows = pd.read_csv(io.BytesIO(exported(page, table(page, "problems"), "CSV")))
    failed = rows.query("status == 'failed'").set_index("algorithm")
    assert failed["in chosen settings"].to_dict() == {"fussy": 1, HOSTILE[0]: 0}
    assert "skipped" in set(rows["status"])
    assert "<b>too narrow</b>" in page.locator("#problems").inner_text()
