"""Finish a class similarity run: compute its findings, and write its folder of results."""

from covaria.files.names import as_unicode
from covaria.files.tables import write_table
from covaria.files.writing import PathLike, check_result_folder, json_text, result_folder
from covaria.report.taxonomy import wanted_pictures, write_report
from covaria.runtime.progress import Progress, silent, tracked
from covaria.runtime.tasks import Workers
from covaria.taxonomy.findings import Findings, findings
from covaria.taxonomy.similarity import ClassSimilarity
from covaria.taxonomy.summary import summary
from covaria.taxonomy.thumbnails import read_thumbnails

_RESULT_KIND = "taxonomy"
_RESULT_FILES = (
    "similarity.csv",
    "tree.nwk",
    "images.csv",
    "duplicates.csv",
    "summary.json",
    "report.html",
)


def check_out(out: PathLike) -> None:
    """Raise now if `write_results` would refuse this folder later."""
    check_result_folder(out, _RESULT_KIND, _RESULT_FILES)


def write_results(
    similarity: ClassSimilarity,
    out: PathLike,
    *,
    note: str = "",
    workers: Workers = 1,
    progress: Progress = silent,
) -> Findings:
    """Write similarity.csv, tree.nwk, images.csv, duplicates.csv, summary.json and report.html.

    `note` is shown under the report's title.

    Returns:
        The `Findings` that the report shows.

    Example:
        >>> from covaria import embedding_similarity
        >>> similarity = embedding_similarity([[1, 0], [9, 1], [0, 1], [1, 9]], list("aabb"))
        >>> write_results(similarity, "result").accuracy
        1.0
    """
    with result_folder(out, _RESULT_KIND, _RESULT_FILES) as drafts:
        found = findings(similarity, workers, progress)
        wanted = wanted_pictures(similarity, found)
        thumbnails = read_thumbnails(similarity.collection, wanted, workers, progress)
        newick = as_unicode(similarity.tree().newick()) + "\n"
        writers = {
            "similarity.csv": similarity.write_csv,
            "tree.nwk": lambda path: path.write_text(newick, "utf-8"),
            "images.csv": lambda path: write_table(path, found.audit.image_rows()),
            "duplicates.csv": lambda path: write_table(path, found.audit.duplicate_rows()),
            "summary.json": lambda path: path.write_text(
                json_text(summary(similarity, found)), "utf-8"
            ),
            "report.html": lambda path: write_report(path, similarity, found, thumbnails, note),
        }
        for name in tracked(writers, "Writing the results", len(writers), progress):
            writers[name](drafts / name)
    return found
