"""The scores in docs/benchmarking.md: Hessian-Affine against Mikolajczyk's own, on graf."""

import timing  # isort: skip

from pages import publish_table

from covaria.benchmark import evaluate

# His detector at threshold 500, with his SIFT, under the Oxford protocol.
REGIONS = 2454
ORIGINAL = {
    "repeatability": ("Repeatability", ".1%", [0.675, 0.594, 0.484, 0.356, 0.246]),
    "correspondences": ("Correspondences", "d", [1424, 1079, 672, 315, 164]),
    "matching_score": ("Matching score", ".1%", [0.372, 0.270, 0.174, 0.127, 0.073]),
}


def compared_rows(results):
    for measure, (title, spec, original) in ORIGINAL.items():
        ours = [row.value for row in results.select(measure)]
        for source, values in (("Covaria", ours), ("original", original)):
            yield [f"{title}, {source}", *(format(value, spec) for value in values)]


if __name__ == "__main__":
    results = evaluate(
        timing.data_folder() / "oxford" / "graf",
        "hessian-affine",
        "sift",
        protocol="oxford",
        max_features=REGIONS,
        evaluations=["regions", "matching"],
    )
    angles = [f"{amount}°" for amount in results.sequences[0].amounts]
    publish_table("benchmarking.md", "graf", ["graf", *angles], compared_rows(results))
