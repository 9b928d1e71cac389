"""The scores in docs/benchmarking.md: Hessian-Affine against Mikolajczyk's own, on graf."""

import timing  # isort: skip

from pages import publish_table

from covaria.benchmark import evaluate, read_sequence

# His detector at threshold 500, with his SIFT, under the Oxford protocol.
REGIONS = 2454
ORIGINAL = {
    "repeatability": ("Repeatability", ".1%", [0.675, 0.594, 0.484, 0.356, 0.246]),
    "correspondences": ("Correspondences", "d", [1424, 1079, 672, 315, 164]),
    "matching_score": ("Matching score", ".1%", [0.372, 0.270, 0.174, 0.127, 0.073]),
}


METHODS = {
    "default": ("hessian-affine", "sift"),
    "classic": ("classic:hessian-affine", "classic:sift"),
}


def compared_rows(results):
    for measure, (title, spec, original) in ORIGINAL.items():
        values = {name: [row.value for row in one.select(measure)] for name, one in results.items()}
        for source, row in (values | {"original": original}).items():
            yield [f"{title}, {source}", *(format(value, spec) for value in row)]


if __name__ == "__main__":
    graf = read_sequence(timing.data_folder() / "oxford" / "graf")
    options = {
        "protocol": "oxford",
        "max_features": REGIONS,
        "evaluations": ["regions", "matching"],
    }
    results = {name: evaluate(graf, *methods, **options) for name, methods in METHODS.items()}
    angles = [f"{amount}°" for amount in graf.amounts]
    publish_table("benchmarking.md", "graf", ["graf", *angles], compared_rows(results))
