"""`covaria score`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from covaria.errors import require

if TYPE_CHECKING:
    from covaria.taxonomy.scoring.severity import Mistakes

_CONFUSIONS_SHOWN = 5


def run(
    predictions: Annotated[
        list[Path],
        typer.Argument(
            metavar="PREDICTIONS...",
            help="CSV files with the columns true and predicted; or true and top1, top2, ...; "
            "or true and a probability for each class; or a confusion matrix.",
        ),
    ],
    similarity: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A similarity.csv, for the costs.")
    ] = None,
    reference: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Or a tree: a CSV of categories, Newick, or folders."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not tables.")] = False,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw the confusions into a .png, .svg or .pdf file."),
    ] = None,
    top: Annotated[
        int, typer.Option(min=1, metavar="K", help="The top-k to take from probabilities.")
    ] = 5,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="The numbers are no confusion matrix.")
    ] = False,
    least_cost: Annotated[
        bool,
        typer.Option("--least-cost", help="Also score the decisions of least expected cost."),
    ] = False,
) -> None:
    """Weigh classifiers' mistakes by how alike the classes are."""
    from covaria.files.writing import json_text
    from covaria.taxonomy.scoring.costs import Costs, as_costs
    from covaria.taxonomy.scoring.predictions import score_file

    require(bool(similarity) != bool(reference), "give either --similarity or --reference")
    require(
        not plot or plot.suffix.lower() in (".png", ".svg", ".pdf"),
        f"cannot draw into {plot}: its name must end in .png, .svg or .pdf",
    )
    costs = as_costs(similarity) if similarity else Costs.from_reference(str(reference))
    scored = [
        (path, name, mistakes)
        for path in dict.fromkeys(predictions)
        for name, mistakes in score_file(
            path, costs, top=top, probabilities=probabilities, least_cost=least_cost
        ).items()
    ]
    distinct = len({name for _, name, _ in scored}) == len(scored)
    models = {name if distinct else f"{path}: {name}": mistakes for path, name, mistakes in scored}
    if plot:
        from covaria.files.pictures import save_figure
        from covaria.report.confusion import confusion_figure

        save_figure(confusion_figure(models), plot, dpi=144)
    if as_json:
        records = [{"model": name, **mistakes.as_dict()} for name, mistakes in models.items()]
        print(json_text(records[0] if len(records) == 1 else records), end="")
    else:
        _print_tables(models)


def _print_tables(models: dict[str, "Mistakes"]) -> None:
    from covaria.cli.terminal import console, print_table

    def figures(*values: float) -> list[str]:
        return [f"{value:.3f}".replace("nan", "–") for value in values]

    print_table(
        ["Model", "Examples", "Error", "Mean cost", "Severity", "95% interval", "Random"],
        (
            [
                name,
                f"{model.examples:,}",
                *figures(model.error_rate, model.mean_cost, model.mistake_severity),
                "–".join(figures(*model.severity_interval)) if model.mistakes else "–",
                *figures(model.random_severity),
            ]
            for name, model in models.items()
        ),
    )
    ranked = {name: model.top_k for name, model in models.items() if model.top_k}
    if ranked:
        console().print("\nAmong the first k answers")
        print_table(
            ["Model", "k", "Error", "Mean cost", "Least cost"],
            (
                [name, str(top.k), *figures(top.error_rate, top.mean_cost, top.least_cost)]
                for name, top in ranked.items()
            ),
        )
    confusions = [
        [name, case.true, case.predicted, f"{case.count:,}", *figures(case.cost)]
        for name, model in models.items()
        for case in model.costliest(_CONFUSIONS_SHOWN)
    ]
    if confusions:
        console().print("\nCostliest confusions")
        print_table(["Model", "True", "Predicted", "Count", "Cost each"], confusions, labels=3)
