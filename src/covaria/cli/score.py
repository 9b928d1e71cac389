"""`covaria score`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from covaria.cli.options import DeepestParent, chosen_reference
from covaria.errors import require

if TYPE_CHECKING:
    from covaria.taxonomy.scoring.comparison import Models
    from covaria.taxonomy.scoring.costs import Costs


def _option(metavar: str | None, text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, **more)


def run(
    predictions: Annotated[
        list[Path],
        typer.Argument(
            metavar="PREDICTIONS",
            help="Tables (CSV, Parquet, .xlsx, JSON lines, .npz) with the columns true and "
            "predicted; or true and top1, top2, ...; or true and a probability for each class; "
            "or a confusion matrix. With --truth, also COCO detections.",
        ),
    ],
    similarity: Annotated[
        Path | None, _option("FILE", "The similarity.csv that covaria taxonomy wrote.")
    ] = None,
    reference: Annotated[
        str | None, _option("FILE", "Or your own hierarchy: a table, Newick, or folders.")
    ] = None,
    deepest_parent: DeepestParent = False,
    names: Annotated[
        Path | None, _option("FILE", "Words for class ids, such as n02114367.")
    ] = None,
    classes: Annotated[
        Path | None,
        _option("FILE", "The model's classes in its own order, if its labels are numbers."),
    ] = None,
    numbers: Annotated[
        Literal["names", "positions"] | None,
        _option(None, "Whether the label 2 is the class called 2, or that at position 2."),
    ] = None,
    truth: Annotated[
        Path | None,
        _option("FILE", "COCO annotations, or a table of the true labels."),
    ] = None,
    true_column: Annotated[str | None, _option("TITLE", "The column of the true labels.")] = None,
    predicted_column: Annotated[
        list[str] | None, _option("TITLE", "A column of predictions. Repeat it for more.")
    ] = None,
    probabilities: Annotated[
        bool,
        _option(
            None,
            "Read a square table as probabilities, not as a confusion matrix.",
            "--probabilities",
        ),
    ] = False,
    overlap: Annotated[
        float | None,
        _option("IOU", "For detections: the least overlap with a true box; 0.5 by default."),
    ] = None,
    min_score: Annotated[
        float | None, _option("S", "Ignore the detections that score less.")
    ] = None,
    out: Annotated[
        Path | None, _option("DIR", "Write a report and its tables into this folder.")
    ] = None,
    images: Annotated[
        Path | None,
        _option("DIR", "Where the image paths start; by default at their table."),
    ] = None,
    as_json: Annotated[bool, _option(None, "Print JSON, not tables.", "--json")] = False,
    plot: Annotated[
        Path | None, _option("FILE", "Draw the confusions into a .png, .svg or .pdf file.")
    ] = None,
    top: Annotated[
        int, _option("K", "From probabilities, also score the best K answers.", min=1)
    ] = 5,
    least_cost: Annotated[
        bool,
        _option(
            None,
            "From probabilities, also score the answers of least expected cost.",
            "--least-cost",
        ),
    ] = False,
) -> None:
    """Tell how bad a classifier's or detector's mistakes are.

    A mistake costs less if the two classes are alike, by --similarity or by --reference.
    """
    from covaria.taxonomy.scoring.detections import is_coco

    is_detection = truth is not None and is_coco(truth)
    require(
        not (similarity and reference) and (similarity or reference or is_detection),
        "give either --similarity or --reference, to say what a mistake costs",
    )
    require(
        not plot or plot.suffix.lower() in (".png", ".svg", ".pdf"),
        f"cannot draw into {plot}: its name must end in .png, .svg or .pdf",
    )
    require(similarity or reference or not names, "--names goes with --similarity or --reference")
    require(out or not images, "--images goes with --out")
    for_tables = {
        "probabilities": probabilities,
        "least_cost": least_cost,
        "numbers": numbers,
        "true_column": true_column,
        "predicted_columns": predicted_column,
    }
    for_boxes = {"overlap": overlap, "min_score": min_score}
    fitting, unfitting = (for_boxes, for_tables) if is_detection else (for_tables, for_boxes)
    for name in _given(unfitting):
        flag = name.replace("_columns", "-column").replace("_", "-")
        require(False, f"--{flag} is {'not ' if is_detection else ''}for COCO detections")
    if out:
        from covaria.report.scores import check_out

        check_out(out)

    costs = _costs(similarity, chosen_reference(reference, deepest_parent), names)
    options = _given(fitting) | {"classes": classes}
    files = list(dict.fromkeys(predictions))
    if truth is not None and is_detection:
        models = _score_detections(files, truth, costs, options)
    else:
        models = _score_tables(files, costs, options | {"top": top, "truth": truth})
    images = images or (truth.parent if truth and is_detection else None)
    source = similarity or reference or "the annotations' categories"
    _give_out(models, f"The costs come from {source}.", out, images, plot, as_json)


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value or isinstance(value, float)}


def _costs(similarity: Path | None, reference: Any, names: Path | None) -> "Costs | None":
    from covaria.taxonomy.scoring.costs import Costs, as_costs

    if not similarity and not reference:
        return None
    costs = as_costs(similarity) if similarity else Costs.from_reference(reference)
    return costs.in_words(names) if names else costs


def _score_tables(files: list[Path], costs: Any, options: dict[str, Any]) -> "Models":
    from covaria.taxonomy.scoring.comparison import Models
    from covaria.taxonomy.scoring.predictions import score_file

    scored = {path: score_file(path, costs, **options) for path in files}
    names = [name for models in scored.values() for name in models]
    are_distinct = len(set(names)) == len(names)
    together = {
        name if are_distinct else f"{path}: {name}": mistakes
        for path, models in scored.items()
        for name, mistakes in models.items()
    }
    return Models(together, [reading for models in scored.values() for reading in models.readings])


def _score_detections(
    files: list[Path], truth: Path, costs: "Costs | None", options: dict[str, Any]
) -> "Models":
    from covaria.taxonomy.scoring import detections
    from covaria.taxonomy.scoring.comparison import Models

    coco = detections.read_annotations(truth)
    costs = costs or detections.category_costs(coco)
    are_distinct = len({path.stem for path in files}) == len(files)
    models = {
        path.stem if are_distinct else str(path): detections.score_detections(
            path, coco, costs, **options
        )
        for path in files
    }
    overlap = options.get("overlap", detections.OVERLAP)
    return Models(
        models, [f"Detections pair with boxes of {truth} from an overlap of {overlap:g}."]
    )


def _give_out(
    models: "Models",
    note: str,
    out: Path | None,
    images: Path | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    from covaria.files.writing import json_text

    report = None
    if plot:
        from covaria.files.pictures import save_figure

        save_figure(models.plot(), plot, dpi=144)
    if out:
        from covaria.report.scores import write_scores

        report = write_scores(models, out, images=images, note=note)
    if as_json:
        records = models.as_records()
        print(json_text(records[0] if len(records) == 1 else records), end="")
    else:
        from covaria.cli.score_tables import print_scores

        print_scores(models, report)
