"""A run's figures as plain data, for summary.json."""

from dataclasses import asdict
from typing import Any

from covaria.taxonomy.audit.findings import Findings
from covaria.taxonomy.similarity import ClassSimilarity
from covaria.taxonomy.statistics.agreement import Agreement
from covaria.taxonomy.statistics.scores import Separation

VERSION = 1


def summary(similarity: ClassSimilarity, found: Findings) -> dict[str, Any]:
    """Settings, scores and findings. A figure that the data does not define is NaN."""
    collection, classes = similarity.collection, similarity.classes

    def file(image: int) -> str:
        return collection.shown(collection.paths[image])

    return {
        "version": VERSION,
        "settings": similarity.settings,
        "source": collection.reading.as_dict(),
        "classes": dict(zip(classes, collection.sizes.tolist(), strict=True)),
        "images": len(collection.paths),
        "objects": _scores(similarity.objects, similarity.self_pairs),
        **(_against(similarity.agreement, similarity.self_pairs) if similarity.agreement else {}),
        "groups": [asdict(group) for group in similarity.tree().groups()],
        "confusable": [
            {"classes": [classes[label] for label in pair.classes], "similarity": pair.similarity}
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
        "nearest_class_accuracy": found.accuracy,
        "mislabelled": [
            {
                "file": file(case.image),
                "class": classes[collection.labels[case.image]],
                "closer_class": classes[case.closer_label],
                "margin": case.margin,
            }
            for case in found.mislabelled
        ],
        "near_duplicates": [
            {
                "files": [file(image) for image in case.images],
                "verified_matches": len(case.matched.first) if case.matched else None,
            }
            for case in found.near_duplicates
        ],
        "skipped": [
            {"file": collection.shown(case.path), "reason": case.reason}
            for case in collection.skipped
        ],
    }


def _against(agreement: Agreement, self_pairs: bool) -> dict[str, Any]:
    levels = [
        {
            "level": number,
            **_scores(level.overall, self_pairs),
            "dendrogram_purity": level.purity,
            "adjusted_rand_index": level.rand_index,
            "categories": {
                name: {key: getattr(scores, key) for key in ("intra", "inter", "score", "auc")}
                for name, scores in level.each.items()
            },
        }
        for number, level in enumerate(agreement.levels, 1)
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
