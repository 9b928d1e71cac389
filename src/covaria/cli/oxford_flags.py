"""The command lines of the Oxford programs h_affine, compute_descriptors and extract_features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from covaria.errors import CovariaError, require, require_range

DETECTOR_FLAGS = {
    "hesaff": "hessian-affine",
    "haraff": "harris-affine",
    "heslap": "hessian-laplace",
    "harlap": "harris-laplace",
    "har": "improved-harris",
}
_DESCRIPTORS = ("sift", "gloh", "pca", "gpca", "sc", "spin", "cc", "mom", "jla", "koen", "cf")
_SWITCHES = ("noangle", "DR", "DC")
_OUTPUTS = {"o": "oxford", "o1": "oxford", "o2": "oxford2"}
# Only extract_features.ln has these. It alone takes -o2 together with a detector, too.
_OF_EXTRACT_FEATURES = {"gpca", "DC", "harThres", "hesThres"}
_WITH_VALUE = ("i", "p1", "p2", "thres", "harThres", "hesThres", "c", *_OUTPUTS)
_DEFAULT_THRESHOLD = 100


@dataclass(frozen=True)
class OxfordJob:
    """What a command line asks for.

    Attributes:
        image: From -i.
        detector: A key of `DETECTOR_FLAGS`, or None where regions are read.
        threshold: In the original program's units.
        regions: From -p1 or -p2, or None.
        descriptor: A descriptor's name, or None.
        upright: From -noangle.
        outputs: Each file to write, with its format.
        draw: "DR" for ellipses, "DC" for circles, or None.
        grey: From -c: the grey level to draw in, or None.
    """

    image: Path
    detector: str | None
    threshold: float
    regions: Path | None
    descriptor: str | None
    upright: bool
    outputs: dict[Path, str]
    draw: str | None
    grey: int | None


def parse_flags(words: Sequence[str]) -> OxfordJob:
    """Return what a command line asks for. A flag that is not supported is refused by name."""
    flags = _flags(words)
    source, descriptor = _one(flags, [*DETECTOR_FLAGS, "p1", "p2"]), _one(flags, _DESCRIPTORS)
    require("i" in flags, "give the image with -i")
    if source is None:
        raise CovariaError(f"give -p1, -p2 or a detector: -{', -'.join(DETECTOR_FLAGS)}")
    detects = source in DETECTOR_FLAGS
    is_extract_features = detects or not _OF_EXTRACT_FEATURES.isdisjoint(flags)
    formats = _OUTPUTS | {"o2": "oxford2-13"} if is_extract_features else _OUTPUTS
    outputs = {Path(flags[flag]): format for flag, format in formats.items() if flag in flags}
    require(len(outputs) == len(flags.keys() & _OUTPUTS), "each output needs its own file")
    if not outputs:
        require(detects or descriptor, "give a descriptor, such as -sift, or an output with -o1")
        stem = f"{flags['i']}.{source}" if detects else flags[source]
        outputs = {Path(f"{stem}.{descriptor}" if descriptor else stem): "oxford"}
    own_threshold = "hesThres" if source.startswith("hes") else "harThres"
    threshold = _number(flags, own_threshold, _number(flags, "thres", _DEFAULT_THRESHOLD))
    return OxfordJob(
        image=Path(flags["i"]),
        detector=source if detects else None,
        threshold=threshold,
        regions=None if detects else Path(flags[source]),
        descriptor="pca" if descriptor == "gpca" else descriptor,
        upright="noangle" in flags,
        outputs=outputs,
        draw=_one(flags, ["DR", "DC"]),
        grey=round(_number(flags, "c", 0, most=255)) if "c" in flags else None,
    )


def _flags(words: Sequence[str]) -> dict[str, str]:
    # Option parsers would read -harhes as -h -a -r, and -o3 as -o 3.
    flags: dict[str, str] = {}
    remaining = iter(words)
    for word in remaining:
        flag = word.removeprefix("-")
        if flag == word:
            basis = list(flags)[-1:] == ["pca"]
            require(not basis, "-pca with a basis file is not supported; -pca alone is PCA-SIFT")
            raise CovariaError(f"expected a flag, not {word}")
        known = (*DETECTOR_FLAGS, *_DESCRIPTORS, *_SWITCHES, *_WITH_VALUE)
        require(flag in known, f"{word} is not supported; see covaria oxford --help")
        flags[flag] = next(remaining, "-") if flag in _WITH_VALUE else ""
        require(flags[flag][:1] != "-" or flags[flag][1:2].isdigit(), f"{word} needs a value")
    return flags


def _one(flags: dict[str, str], choices: Sequence[str]) -> str | None:
    given = [flag for flag in flags if flag in choices]
    require(len(given) < 2, f"choose one of -{' and -'.join(given)}")
    return given[0] if given else None


def _number(flags: dict[str, str], flag: str, default: float, most: float = math.inf) -> float:
    try:
        value = float(flags.get(flag, default))
    except ValueError:
        raise CovariaError(f"-{flag} needs a number, not {flags[flag]}") from None
    require_range(f"-{flag}", value, 0, most)
    return value
