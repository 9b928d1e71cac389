"""How well each measure's class similarities follow the references.

python benchmarks/class_quality.py [MEASURE...]   # "learned" takes minutes on a CPU
"""

import timing  # isort: skip


from pages import NAMED, publish_table

import covaria


def rows(measures):
    for name in ("caltech101", "caltech256"):
        folder = timing.data_folder() / name
        for measure in measures:
            reference = f"{folder}-reference.csv"
            result = covaria.class_similarity(folder, measure, reference=reference, workers=2)
            tree, categories = result.agreement, result.categories
            figures = [result.objects.auc, categories.auc, categories.p_value]
            figures += [tree.levels[-1].purity, tree.triplets, tree.mantel]
            yield name, measure, *(f"{figure:.3f}" for figure in figures)


if __name__ == "__main__":
    header = ["Images", "Measure", "Class AUC", "Category AUC", "p", "Purity", "Triplets", "Mantel"]
    measures = NAMED or ["associations", "pooled"]
    publish_table("class-similarity.md", "quality", header, rows(measures))
