"""What `covaria score` prints."""

from pathlib import Path

from covaria.cli.terminal import console, print_table
from covaria.taxonomy.scoring.comparison import Models
from covaria.taxonomy.scoring.detections import DetectionMistakes

_CONFUSIONS_SHOWN = 5


def print_scores(models: Models, report: Path | None) -> None:
    """Print how the files were read, each model's figures, their differences and confusions."""
    for reading in models.readings:
        console().print(reading, soft_wrap=True)
    console().print()
    print_table(
        ["Model", "Examples", "Error", "Mean cost", "Severity", "95% interval", "Random"],
        (
            [
                name,
                f"{model.examples:,}",
                *_figures(model.error_rate, model.mean_cost, model.mistake_severity),
                "–".join(_figures(*model.severity_interval)) if model.mistakes else "–",
                *_figures(model.random_severity),
            ]
            for name, model in models.items()
        ),
    )
    _print_part(
        "Boxes",
        ["Model", "Paired", "Wrong class", "Misses", "False alarms", "Ignored"],
        [
            [name, *_counts(one.examples, one.mistakes, one.misses, one.false_alarms, one.ignored)]
            for name, one in models.items()
            if isinstance(one, DetectionMistakes)
        ],
    )
    _print_part(
        "Among the first k answers",
        ["Model", "k", "Error", "Mean cost", "Least cost"],
        [
            [name, str(top.k), *_figures(top.error_rate, top.mean_cost, top.least_cost)]
            for name, model in models.items()
            if (top := model.top_k)
        ],
    )
    _print_part(
        f"Mean cost above {models.best}",
        ["Model", "Difference", "95% interval", "Paired examples", "Clear"],
        [
            [
                found.model,
                f"{found.mean_cost:+.3f}",
                "{:+.3f} to {:+.3f}".format(*found.mean_cost_interval),
                f"{found.pairs:,}" if found.pairs else "none",
                "yes" if found.is_clear else "no",
            ]
            for found in models.differences
        ],
    )
    _print_part(
        "Costliest confusions",
        ["Model", "True", "Predicted", "Count", "Cost each"],
        [
            [name, case.true, case.predicted, *_counts(case.count), *_figures(case.cost)]
            for name, model in models.items()
            for case in model.costliest(_CONFUSIONS_SHOWN)
        ],
        labels=3,
    )
    if report:
        console().print(f"\nReport: {report}", soft_wrap=True)


def _print_part(title: str, header: list[str], rows: list[list[str]], labels: int = 1) -> None:
    if rows:
        console().print(f"\n{title}")
        print_table(header, rows, labels=labels)


def _figures(*values: float) -> list[str]:
    return [f"{value:.3f}".replace("nan", "–") for value in values]


def _counts(*values: int) -> list[str]:
    return [f"{value:,}" for value in values]
