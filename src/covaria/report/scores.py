"""The folder that `covaria score --out` writes: figures, tables and a page."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from covaria.errors import CovariaError
from covaria.files.suffixes import IMAGE_SUFFIXES
from covaria.files.tables import write_table
from covaria.files.writing import PathLike, check_result_folder, json_text, result_folder
from covaria.imaging.reading import read_picture
from covaria.report.page import PALETTE, new_figure, plain, style_axes, write_page
from covaria.sources.boxes.box import Box
from covaria.sources.examples import Example
from covaria.taxonomy.scoring.comparison import Difference, Models, compare_models
from covaria.taxonomy.scoring.detections import DetectionMistakes
from covaria.taxonomy.scoring.mistakes import Confusion, Mistakes
from covaria.taxonomy.scoring.plots import MOST_NAMED_CLASSES, confusion_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

VERSION = 1
_COMMAND = "score"
_FILES = "scores.json", "models.csv", "confusions.csv", "report.html"
_CONFUSIONS_SHOWN = 12
_PICTURES_A_CONFUSION = 6
_PICTURE_SIZE = 128
_CLASSES_IN_A_CLOSE_UP = 40
_CLASSES_WITH_MISSES_SHOWN = 15


@dataclass
class _Case:
    """A confusion, its share of the model's total cost, and some of its images by name."""

    confusion: Confusion
    share: float
    pictures: dict[str, Image.Image] = field(default_factory=dict)


def check_out(out: PathLike) -> None:
    """Raise now what `write_scores` would raise about its folder."""
    check_result_folder(out, _COMMAND, _FILES)


def write_scores(
    models: Mistakes | Mapping[str, Mistakes],
    out: PathLike,
    *,
    images: PathLike | None = None,
    note: str = "",
) -> Path:
    """Write report.html, scores.json, models.csv and confusions.csv into a folder.

    Args:
        models: One model's `Mistakes`, or several by name.
        out: The folder.
        images: Where the examples' paths start. By default at the folder of their table.
        note: Shown under the report's title.

    Returns:
        The path of the report.
    """
    compared = compare_models({"model": models} if isinstance(models, Mistakes) else models)
    with result_folder(out, _COMMAND, _FILES) as drafts:
        record = {"version": VERSION, "read": compared.readings, "models": compared.as_records()}
        (drafts / "scores.json").write_text(json_text(record), encoding="utf-8")
        figures = compared.to_frame().reset_index()
        write_table(drafts / "models.csv", [list(figures), *figures.itertuples(index=False)])
        confusions = [
            [name, *vars(confusion).values(), confusion.count * confusion.cost]
            for name, model in compared.items()
            for confusion in model.costliest(None)
        ]
        header = ["model", "true", "predicted", "count", "cost", "total_cost"]
        write_table(drafts / "confusions.csv", [header, *confusions])
        _write_report(drafts / "report.html", compared, images, note)
    return Path(out) / "report.html"


def _write_report(path: Path, models: Models, images: PathLike | None, note: str) -> None:
    ranked = sorted(models, key=lambda name: np.nan_to_num(models[name].mean_cost, nan=np.inf))
    differences = sorted(models.differences, key=lambda found: found.mean_cost)
    sections = [_section(name, models[name], images) for name in ranked]
    if lacking := next(filter(None, (section["lacking"] for section in sections)), None):
        logging.getLogger("covaria").warning(
            "The report lacks pictures, such as %s; --images names their folder.", lacking
        )
    write_page(
        path,
        "scores.html",
        title="Mistakes, weighed by how alike the classes are",
        note=note,
        readings=models.readings,
        sections=sections,
        best=sections[0],
        differences=differences,
        difference_figure=_difference_figure(differences) if differences else None,
        is_detection=isinstance(models[ranked[0]], DetectionMistakes),
    )


def _difference_figure(differences: Sequence[Difference]) -> "Figure":
    """Each model's mean cost above the best model's, with its interval."""
    figure = new_figure(7, 0.9 + 0.35 * len(differences))
    axes = style_axes(figure.add_subplot())
    for row, found in enumerate(differences):
        colour = PALETTE[1] if found.is_clear else PALETTE[-1]
        axes.plot(found.mean_cost_interval, (row, row), color=colour, linewidth=2)
        axes.plot(found.mean_cost, row, "o", color=colour)
    axes.axvline(0, color="#1c2430", linewidth=1)
    axes.set_yticks(range(len(differences)), [plain(found.model[-40:]) for found in differences])
    axes.set_ylim(len(differences) - 0.5, -0.5)
    axes.set_xlabel(f"mean cost above {plain(differences[0].against[-40:])}")
    return figure


def _section(name: str, model: Mistakes, images: PathLike | None) -> dict[str, object]:
    cells = model.costliest_cells(_CONFUSIONS_SHOWN)
    total = model.mean_cost * model.examples
    cases, lacking = [], None
    for cell, confusion in zip(cells, model.costliest(_CONFUSIONS_SHOWN), strict=True):
        case = _Case(confusion, confusion.count * confusion.cost / total)
        for title, example in _examples(model, cell, images).items():
            try:
                case.pictures[title] = _thumbnail(example)
            except (CovariaError, OSError):
                lacking = example.path
        cases.append(case)
    figures = [confusion_figure({"": model})] if model.mistakes else []
    if figures and len(model.costs.classes) > MOST_NAMED_CLASSES:
        costliest = np.transpose(model.cells[:2])[model.costliest_cells()].ravel()
        involved = list(dict.fromkeys(costliest.tolist()))[:_CLASSES_IN_A_CLOSE_UP]
        figures.append(confusion_figure({"": model}, only=np.array(involved)))
    unpaired = []
    if isinstance(model, DetectionMistakes):
        frame = model.by_class().assign(total=lambda rows: rows.misses + rows.false_alarms)
        unpaired = list(
            frame[frame.total > 0].nlargest(_CLASSES_WITH_MISSES_SHOWN, "total").itertuples()
        )
    return {
        "name": name,
        "model": model,
        "cases": cases,
        "figures": figures,
        "unpaired": unpaired,
        "lacking": lacking,
    }


def _examples(model: Mistakes, cell: int, images: PathLike | None) -> dict[str, Example]:
    """The first examples of one confusion, by name, if the input names their images."""
    answers = model.answers
    if answers is None:
        return {}
    is_case = answers.true == model.cells.true[cell]
    is_case &= answers.predicted == model.cells.predicted[cell]
    chosen = np.flatnonzero(is_case)[:_PICTURES_A_CONFUSION]
    folder = answers.folder if images is None else Path(images)
    if isinstance(model, DetectionMistakes):
        return dict(_box_example(model, row, folder) for row in answers.rows[chosen].tolist())
    names = [] if answers.identifiers is None else answers.identifiers[chosen].tolist()
    # An id, such as 17, is no path.
    paths = {name: folder / name.replace("\\", "/") for name in names}
    return {
        name: Example(path) for name, path in paths.items() if path.suffix.lower() in IMAGE_SUFFIXES
    }


def _box_example(model: DetectionMistakes, row: int, folder: Path) -> tuple[str, Example]:
    name = model.truth.images[model.truth.image_ids[row]].file_name
    x, y, width, height = model.truth.boxes[row].tolist()
    places = [base / name for base in (folder, folder / "images", folder.parent / "images")]
    path = next((place for place in places if place.is_file()), places[0])
    title = f"{name} [{x:g}, {y:g}, {width:g}, {height:g}]"
    return title, Example(path, box=Box(x, y, x + width, y + height))


def _thumbnail(example: Example) -> Image.Image:
    picture = read_picture(example.image(), at_least=_PICTURE_SIZE)
    picture.thumbnail((_PICTURE_SIZE, _PICTURE_SIZE))
    return picture
