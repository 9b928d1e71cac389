"""What `taxonomy` and `demo` print when they are done."""

from pathlib import Path

from covaria.cli.terminal import console, print_table
from covaria.report.page import number
from covaria.taxonomy.audit.findings import Findings
from covaria.taxonomy.collection import Collection
from covaria.taxonomy.similarity import ClassSimilarity

_SKIPPED_SHOWN = 10
_PAIRS_SHOWN = 3


def print_skipped(collection: Collection) -> None:
    """The first few skipped files, on standard error."""
    for case in collection.skipped[:_SKIPPED_SHOWN]:
        line = f"Skipped {collection.shown(case.path)}: {case.reason}"
        console(stderr=True).print(line, soft_wrap=True)


def print_summary(similarity: ClassSimilarity, found: Findings, out: Path) -> None:
    """The scores and main findings; skipped files go to standard error."""
    collection, classes, terminal = similarity.collection, similarity.classes, console()
    print_skipped(collection)
    terminal.print(
        f"{len(classes)} classes, {len(collection.paths):,} images, "
        f"{len(collection.skipped):,} skipped ({similarity.settings['measure']}, "
        f"{similarity.protocol} protocol)\n"
    )
    columns = {"Intra": "intra", "Inter": "inter", "Score": "score", "AUC": "auc", "p": "p_value"}
    if similarity.self_pairs:
        columns["Score, shuffled labels"] = "shuffled_score"
    levels = {"Classes": similarity.objects, "Categories": similarity.categories}
    rows = [
        [name, *(number(getattr(scores, field)) for field in columns.values())]
        for name, scores in levels.items()
        if scores
    ]
    print_table(["", *columns], rows)
    pairs = (" and ".join(classes[at] for at in pair.classes) for pair in found.confusable)
    lines = [f"\nMost alike: {'; '.join(list(pairs)[:_PAIRS_SHOWN])}"]
    if found.near_duplicates:
        lines.append(f"Near-duplicates across classes: {len(found.near_duplicates)}")
    if similarity.objects.p_value > 0.05:
        lines.append("This measure does not tell these classes from random ones.")
    terminal.print("\n".join([*lines, f"Report: {out / 'report.html'}"]), soft_wrap=True)
