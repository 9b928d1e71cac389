"""The report in a real browser."""

import csv
import shutil

import numpy as np
import pytest
from PIL import Image

from covaria import class_similarity, embedding_similarity, read_reference, write_results
from covaria.taxonomy import write_demo_collection
from covaria.taxonomy.scoring.similarity_file import read_similarity

NAMES = ["007", "=SUM(A1)", "<img src=x onerror=alert(1)> & 'é'", 'a,"b";$c^$ {{ 1 }}']


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("needs chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )


@pytest.fixture
def visit(browser):
    """Open a report offline. It must cause no error, no dialog and no request."""
    page, faults = browser.new_page(offline=True, viewport={"width": 1200, "height": 900}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request))

    def open_report(out):
        page.goto((out / "report.html").as_uri())
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 1200
        return page

    yield open_report
    assert not faults


@pytest.fixture
def odd(folder, tmp_path):
    for path, name in zip(sorted(folder.iterdir()), NAMES, strict=True):
        path.rename(folder / name)
    similarity = class_similarity(folder, reference=dict(zip(NAMES, "<<&&", strict=True)))
    write_results(similarity, tmp_path)
    return similarity


def test_names_survive_csv_and_newick(odd, tmp_path):
    classes, matrix, *_ = read_similarity(tmp_path / "similarity.csv")
    assert classes == sorted(read_reference(tmp_path / "tree.nwk").classes) == sorted(NAMES)
    assert np.array_equal(matrix, odd.matrix)
    rows = csv.reader((tmp_path / "similarity.csv").read_text(encoding="utf-8").splitlines())
    assert not any(cell.startswith("=") for row in rows for cell in row)


def test_names_stay_text_and_the_heat_map_answers(odd, tmp_path, visit):
    page, order = visit(tmp_path), odd.tree().order
    assert page.locator("#leaves li > b").all_text_contents() == [odd.classes[at] for at in order]
    for section in "confusable", "map", "tree", "misplaced", "mislabelled", "duplicates", "scores":
        assert page.locator(f"#{section} h2").is_visible()
    assert not page.locator("[alt='Matched regions']").count()
    assert page.locator("#measure .thumbnail").count() == 4
    page.locator("#cells").hover(position={"x": 100, "y": 3})
    first, last = order[[0, -1]]
    expected = f"{odd.classes[first]} and {odd.classes[last]}: {odd.matrix[first, last].round(4)}"
    assert page.locator("#readout").text_content() == expected
    page.locator("#cells").click(position={"x": 100, "y": 3})
    for figure, label in zip(page.locator("#pair figure").all(), (first, last), strict=False):
        name = odd.classes[label]
        assert figure.locator("figcaption").text_content() == name
        files = [image.get_attribute("alt") for image in figure.locator("img:visible").all()]
        assert [file.rpartition("/")[0] for file in files] == [name] * 4
    assert page.locator("#pair figure").count() >= 2


def test_a_hundred_classes_and_twenty_categories_stay_legible(tmp_path, visit):
    random, labels = np.random.default_rng(0), np.arange(500) // 5
    vectors = random.normal(size=(20, 30))[labels // 5] + random.normal(size=(500, 30))
    reference = {label: f"category {label // 5}" for label in range(100)}
    write_results(embedding_similarity(vectors, labels, reference=reference), tmp_path)
    page = visit(tmp_path)
    boxes = page.evaluate(
        "[...document.querySelectorAll('#heat text.category')].map(t => t.getBBox().y)"
    )
    assert len(boxes) == 100
    assert np.diff(boxes).min() >= 12
    colours = page.evaluate(
        "[...document.querySelectorAll('#heat rect')].map(r => r.getAttribute('fill'))"
    )
    assert len(set(colours)) == 20


def test_only_associations_are_drawn_as_ellipses(tmp_path, visit):
    write_demo_collection(tmp_path / "demo", views=12)
    for name in "photographer/camera", "texture/gravel", "coffee/cup", "launch/rocket":
        shutil.move(tmp_path / "demo" / name, tmp_path / "images" / name.split("/")[1])
    (tmp_path / "images/twin").mkdir()
    for path in sorted(tmp_path.glob("images/camera/*"))[::2]:
        path.rename(tmp_path / "images/twin" / path.name)
    found = write_results(class_similarity(tmp_path / "images", "associations"), tmp_path)
    page = visit(tmp_path)
    assert page.locator("#confusable .matches img").count() == len(found.confusable) == 1
    assert page.locator("#measure [alt='Matched regions']").count() == 2
    assert all(len(pair.matched.first) == pair.similarity for pair in found.illustrations)


def test_a_thousand_classes_stay_small_and_searchable(tmp_path, visit):
    random, labels = np.random.default_rng(0), np.arange(2000) // 2
    vectors = random.normal(size=(40, 16))[labels % 40] + random.normal(size=(2000, 16))
    paths = [tmp_path / f"{number}.bmp" for number in range(2000)]
    for path in paths:
        Image.fromarray(random.integers(256, size=(48, 48, 3), dtype=np.uint8)).save(path)
    write_results(embedding_similarity(vectors, [f"class {n}" for n in labels], paths), tmp_path)
    assert (tmp_path / "report.html").stat().st_size < 15e6
    page = visit(tmp_path)
    assert page.locator("#leaves li img").count() == 1000
    page.locator("#search").fill("class 777")
    row, window = (page.locator(part).bounding_box() for part in ("#leaves .found", "#leaves"))
    assert window["y"] <= row["y"] < window["y"] + window["height"]
    assert row["height"] >= 20
