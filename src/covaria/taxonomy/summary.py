"""A run's figures as plain data, for summary.json."""

from dataclasses import asdict
from typing import Any

from covaria.taxonomy.findings import Findings
from covaria.taxonomy.similarity import ClassSimilarity
from covaria.taxonomy.statistics.agreement import Agreement
from covaria.taxonomy.statistics.scores import Separation

VERSION = 2


def summary(similarity: ClassSimilarity, found: Findings) -> dict[str, Any]:
    """Return the settings, scores and findings. A figure that the data does not define is NaN."""
    collection, classes = similarity.collection, similarity.classes
    return {
        "version": VERSION,
        "audit": found.audit.figures(),
        "settings": similarity.settings,
        "fallback": similarity.fallback,
        "source": collection.reading.as_dict(),
        "classes": dict(zip(classes, collection.sizes.tolist(), strict=True)),
        "images": len(collection.paths),
        "nearest_class_accuracy": found.accuracy,
        "classes_differ": similarity.classes_differ,
        "objects": _scores(similarity.objects, similarity.self_pairs),
        **(_against(similarity.agreement, similarity.self_pairs) if similarity.agreement else {}),
        "groups": [asdict(group) for group in similarity.tree().groups()],
        "confusable": [
            {
                "classes": [classes[label] for label in pair.classes],
                "similarity": pair.similarity,
                "mistaken_images": pair.mistaken,
            }
            for pair in found.confusable
        ],
        "misplaced": [
            {
                "class": classes[case.label],
                "category": case.category,
                "closer_category": case.closer_category,
                "support": case.support,
            }
            for case in found.misplaced
        ],
        **found.audit.cases(),
        "skipped": [
            {"file": collection.shown(case.path), "reason": case.reason}
            for case in collection.skipped
        ],
    }


def _against(agreement: Agreement, self_pairs: bool) -> dict[str, Any]:
    levels = [
        {
            "level": level.number,
            **_scores(level.overall, self_pairs),
            "dendrogram_purity": level.purity,
            "adjusted_rand_index": level.rand_index,
            "categories": {
                name: {key: getattr(scores, key) for key in ("intra", "inter", "score", "auc")}
                for name, scores in level.each.items()
            },
        }
        for level in agreement.levels
    ]
    return {
        "categories": _scores(agreement.levels[-1].overall, self_pairs),
        "levels": levels,
        "tree": {
            "dendrogram_purity": agreement.levels[-1].purity,
            "triplet_agreement": agreement.triplets,
            "mantel_r": agreement.mantel,
            "mantel_p_value": agreement.mantel_p_value,
        },
    }


def _scores(scores: Separation, self_pairs: bool) -> dict[str, float]:
    figures = asdict(scores)
    if not self_pairs:
        del figures["shuffled_score"]
    return figures
