"""What `taxonomy` and `demo` print when they are done."""

from pathlib import Path

from covaria.cli.terminal import console, print_table
from covaria.report.page import number
from covaria.taxonomy.collection import Collection
from covaria.taxonomy.display import NO_DIFFERENCE
from covaria.taxonomy.findings import Findings
from covaria.taxonomy.similarity import ClassSimilarity

_SKIPPED_SHOWN = 10
_PAIRS_SHOWN = 3


def print_skipped(collection: Collection) -> None:
    """The first few skipped files, on standard error."""
    for case in collection.skipped[:_SKIPPED_SHOWN]:
        line = f"Skipped {collection.shown(case.path)}: {case.reason}"
        console(stderr=True).print(line, soft_wrap=True)


def print_summary(similarity: ClassSimilarity, found: Findings, out: Path) -> None:
    """The main figures and findings; skipped files go to standard error."""
    collection, measure = similarity.collection, similarity.settings["measure"]
    print_skipped(collection)
    in_place = " in place of learned, which lacks its weights" if similarity.fallback else ""
    protocol = ", paper protocol" if similarity.self_pairs else ""
    method = f"measure: {measure}{in_place}{protocol}"
    lines = [
        f"{len(collection.classes):,} classes, {len(collection.paths):,} images, "
        f"{len(collection.skipped):,} skipped ({method})",
        str(collection.reading),
        "",
        *_audit_lines(found),
        *(" ".join(headline) + "." for headline in similarity.headlines()),
        _confusable_line(similarity, found) if similarity.classes_differ else NO_DIFFERENCE,
        "",
    ]
    console().print("\n".join(lines), soft_wrap=True)
    if similarity.self_pairs or measure == "associations":
        _print_papers_scores(similarity)
    console().print(f"Report: {out / 'report.html'}", soft_wrap=True)


def _audit_lines(found: Findings) -> list[str]:
    audit = found.audit
    lines = [f"{leak}." for leak in audit.leaks]
    if audit.redundant:
        conflicts = len({audit.groups[pair.a] for pair in audit.duplicates if pair.conflict})
        differing = f"; groups whose labels differ: {conflicts:,}" if conflicts else ""
        lines.append(
            f"Duplicates of another image: {audit.redundant:,}{differing} (duplicates.csv)."
        )
    if len(audit.flagged):
        lines.append(f"Labels that look wrong: {len(audit.flagged):,} (images.csv).")
    return lines


def _confusable_line(similarity: ClassSimilarity, found: Findings) -> str:
    if not found.confusable:
        return "No pair of classes stands out as alike."
    shown, classes = found.confusable[:_PAIRS_SHOWN], similarity.classes
    pairs = [" and ".join(classes[label] for label in pair.classes) for pair in shown]
    more = len(found.confusable) - len(shown)
    return f"Classes that look alike: {'; '.join(pairs)}" + (
        f"; and {more:,} more." if more else "."
    )


def _print_papers_scores(similarity: ClassSimilarity) -> None:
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
    console().print("Intra is the mean similarity within a class or category; Inter, between them.")
    console().print()
