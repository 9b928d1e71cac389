"""The two result files of a descriptor study, and its figures."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from covaria.files.writing import PathLike, check_result_folder, result_folder
from covaria.report.page import PALETTE, new_figure, plain, style_axes, write_page
from covaria.taxonomy.statistics.scores import Separation
from covaria.taxonomy.study.results import Scores, Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_RESULT_KIND = "study"
_RESULT_FILES = ("results.csv", "report.html")
_BLUE, _ORANGE, _GREY = PALETTE[0], PALETTE[1], "#b8bfc8"
_BAR = 0.7  # as a share of a row
_CHANCE = 0.5  # the AUC of random labels
_MARGIN = 0.05


def check_out(out: PathLike) -> None:
    """Raise now if `write_study` would refuse this folder later."""
    check_result_folder(out, _RESULT_KIND, _RESULT_FILES)


def write_study(study: Study, out: PathLike) -> None:
    """Write results.csv and report.html into a folder."""
    with result_folder(out, _RESULT_KIND, _RESULT_FILES) as drafts:
        study.write_csv(drafts / "results.csv")
        write_page(
            drafts / "report.html",
            "study.html",
            title=f"Descriptors on {study.first.collection.root.resolve().name}",
            study=study,
            objects=plot_objects(study),
            categories=plot_categories(study) if study.first.categories else None,
            times=plot_times(study),
        )


def plot_objects(study: Study) -> "Figure":
    """What Intra is made of, the paper's score beside chance, and the corrected AUC.

    Returns:
        A Matplotlib figure with these three panels, and a row for each descriptor.
    """
    paper, corrected = _by_protocol(study, lambda scores: scores.objects)
    figure, (parts, score, auc) = _panels(
        study, "The paper's Intra", "The paper's score", "Corrected AUC"
    )
    # Self-pairs replace one in n of a class's pairs, and the other pairs keep their mean.
    share_of_others = 1 - 1 / next(iter(study.under_paper.values())).collection.sizes
    without_self_pairs = (one.under("corrected") for one in study.under_paper.values())
    corrected_intras = np.array([one.means.diagonal() for one in without_self_pairs])
    from_others = (corrected_intras * share_of_others).mean(axis=1)
    from_itself = _values(paper, "intra") - from_others
    rows = np.arange(len(from_others))
    parts.barh(rows, from_others, _BAR, color=_BLUE, label="different images")
    parts.barh(rows, from_itself, _BAR, left=from_others, color=_GREY, label="an image with itself")
    parts.plot(_values(paper, "inter"), rows, "|", color=_ORANGE, ms=14, mew=2, label="Inter")
    _score_bars(score, paper)
    _auc_bars(auc, corrected)
    return _with_legends(figure)


def plot_categories(study: Study) -> "Figure":
    """The paper's category score beside chance, and the corrected AUC, in all and one by one.

    Returns:
        A Matplotlib figure with these three panels, and a row for each descriptor.
    """
    paper, corrected = _by_protocol(study, lambda scores: scores.categories)
    figure, (score, auc, each) = _panels(
        study, "The paper's score", "Corrected AUC", "Corrected AUC of each category"
    )
    _score_bars(score, paper)
    _auc_bars(auc, corrected)
    categories = [both["corrected"].each_category for both in study.scores.values()]
    defined = [name for name, scores in categories[0].items() if not np.isnan(scores.auc)]
    for index, name in enumerate(defined):
        values = _values([one[name] for one in categories], "auc")
        named = len(defined) <= len(PALETTE)
        colour, label = (PALETTE[index], plain(name)) if named else (_GREY, None)
        each.plot(values, range(len(values)), "o", ms=5, color=colour, label=label)
    each.axvline(_CHANCE, color="black", linewidth=0.8)
    each.set_xlim(-0.02, 1.02)
    return _with_legends(figure)


def plot_times(study: Study) -> "Figure":
    """The time to count the associations of two images.

    Returns:
        A Matplotlib figure with a bar for each descriptor.
    """
    figure, (axes,) = _panels(study, "Microseconds for two images")
    times = np.array(list(study.seconds_a_pair.values())) * 1e6
    axes.barh(range(len(times)), times, _BAR, color=_BLUE)
    return figure


def _by_protocol(
    study: Study, pick: Callable[[Scores], Separation | None]
) -> tuple[list[Separation], list[Separation]]:
    """One of each descriptor's tables, under the paper's protocol and under the corrected one."""
    paper, corrected = (
        [pick(both[protocol]) or Separation() for both in study.scores.values()]
        for protocol in ("paper", "corrected")
    )
    return paper, corrected


def _values(separations: Sequence[Separation], field: str) -> np.ndarray:
    return np.array([getattr(separation, field) for separation in separations])


def _panels(study: Study, *titles: str) -> tuple["Figure", list["Axes"]]:
    names = list(study.similarities)
    figure = new_figure(1.7 + 3.1 * len(titles), 0.5 + 0.3 * (len(names) + len(titles)))
    panels = list(figure.subplots(1, len(titles), sharey=True, squeeze=False)[0])
    for axes, title in zip(panels, titles, strict=True):
        style_axes(axes).set_title(title, fontsize=10)
        axes.grid(visible=False, axis="y")
    panels[0].set_yticks(range(len(names)), [plain(name) for name in names])
    panels[0].set_ylim(len(names) - 0.5, -0.5)
    return figure, panels


def _score_bars(axes: "Axes", paper: Sequence[Separation]) -> None:
    rows = np.arange(len(paper))
    true, shuffled = _values(paper, "score"), _values(paper, "shuffled_score")
    axes.barh(rows - _BAR / 4, true, _BAR / 2, color=_BLUE, label="true labels")
    axes.barh(rows + _BAR / 4, shuffled, _BAR / 2, color=_GREY, label="shuffled labels")


def _auc_bars(axes: "Axes", corrected: Sequence[Separation]) -> None:
    above = _values(corrected, "auc") - _CHANCE
    axes.barh(range(len(above)), above, _BAR, left=_CHANCE, color=_BLUE)
    axes.axvline(_CHANCE, color="black", linewidth=0.8, label="chance")
    lowest = _CHANCE + np.nanmin([-_MARGIN, *above])
    axes.set_xlim(lowest - _MARGIN, 1)


def _with_legends(figure: "Figure") -> "Figure":
    for axes in figure.axes:
        if axes.get_legend_handles_labels()[0]:
            axes.legend(
                loc="upper center",
                bbox_to_anchor=(0.5, 0),
                borderaxespad=2.6,
                ncols=2,
                frameon=False,
                fontsize=8,
                columnspacing=1,
                handlelength=1.2,
            )
    return figure
