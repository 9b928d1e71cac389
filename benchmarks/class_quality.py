"""How well each measure's class similarities follow the references.

python benchmarks/class_quality.py [MEASURE...] [--write]   # three minutes
"""

import timing  # isort: skip


from pages import NAMED, publish_table

import covaria

HEADER = ["Images", "Measure", "Nearest own class", "Category AUC", "Purity", "Triplets", "Mantel"]


def rows(measures):
    for name in ("caltech101", "caltech256", "cifar100"):
        folder = timing.data_folder() / name
        for measure in measures:
            reference = f"{folder}-reference.csv"
            result = covaria.class_similarity(folder, measure, reference=reference, workers=2)
            tree = result.agreement
            figures = [result.nearest_classes.accuracy, result.categories.auc]
            figures += [tree.levels[-1].purity, tree.triplets, tree.mantel]
            yield name, measure, *(f"{figure:.3f}" for figure in figures)


if __name__ == "__main__":
    measures = NAMED or ["learned", "pooled", "associations"]
    publish_table("class-similarity.md", "quality", HEADER, rows(measures))
