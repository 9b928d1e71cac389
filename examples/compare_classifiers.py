"""Two classifiers on real images, judged by their errors and by how bad those are.

python examples/compare_classifiers.py FOLDER   # one subfolder of images a class
"""

import sys

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import covaria


def compare(folder):
    collection = covaria.taxonomy.read_collection(folder)
    training = np.arange(len(collection.paths)) % 2 == 0
    # The test images have no say in what counts as alike.
    similarity = covaria.class_similarity(collection.keeping(training), "pooled")

    vectors = np.array([covaria.taxonomy.Pooled().vector(path) for path in collection.paths])
    labels = np.array(collection.classes)[collection.labels]
    # Unit vectors have such small elements that the default penalty would flatten the model.
    vectors = 10 * vectors
    nearest = KNeighborsClassifier(1).fit(vectors[training], labels[training])
    logistic = LogisticRegression().fit(vectors[training], labels[training])

    unseen = vectors[~training]
    answers = {
        "nearest neighbour": nearest.predict(unseen),
        "logistic": logistic.predict(unseen),
        "logistic, least cost": covaria.least_cost_labels(
            logistic.predict_proba(unseen), similarity, classes=logistic.classes_
        ),
    }
    return {
        name: covaria.score_predictions(labels[~training], predicted, similarity)
        for name, predicted in answers.items()
    }


if __name__ == "__main__":
    print("| Model | Error | Mean cost | Severity | 95% interval | Random |\n" + "|---" * 6 + "|")
    for name, result in compare(sys.argv[1]).items():
        low, high = result.severity_interval
        print(
            f"| {name} | {result.error_rate:.2f} | {result.mean_cost:.3f} "
            f"| {result.mistake_severity:.2f} | {low:.2f}–{high:.2f} "
            f"| {result.random_severity:.2f} |"
        )
