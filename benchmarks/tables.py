"""Tables as Markdown: printed while they are measured, kept in results/, and read for charts."""

import inspect
import os
import platform
import re
import sys
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

RESULTS = Path(__file__).with_name("results")

# A section names those that its part loaded: the module, and what to call it.
_LIBRARIES = {
    "numba": "Numba",
    "numpy": "NumPy",
    "onnxruntime": "ONNX Runtime",
    "pyhesaff": "pyhesaff",
    "cv2": "OpenCV",
    "pycolmap": "pycolmap",
    "poselib": "PoseLib",
    "kornia": "kornia",
    "torch": "PyTorch",
    "faiss": "faiss",
    "cleanlab": "cleanlab",
    "cleanvision": "cleanvision",
    "imagehash": "ImageHash",
    "pandas": "pandas",
    "distributed": "Dask",
}
_PROCESSORS = {f"znver{generation}": f"AMD Zen {generation}" for generation in range(1, 6)}


class Table(NamedTuple):
    header: Sequence[str]
    rows: Iterable[Sequence[object]]

    def lines(self):
        yield _line(self.header)
        yield _line(["---"] * len(self.header))
        yield from map(_line, self.rows)


def _line(cells):
    return "| " + " | ".join(map(str, cells)) + " |"


def measure(part):
    """Run a part and print each row once it is known. Return the tables, and where they ran."""
    print(f"## {part.__name__}\n", flush=True)
    lines = []
    for table in part() or ():
        for line in table.lines():
            print(line, flush=True)
            lines.append(line)
        print()
        lines.append("")
    if not lines:
        return ""
    print(provenance(), end="\n\n", flush=True)
    return "\n".join([*lines, provenance()])


def provenance():
    from llvmlite import binding

    import covaria

    model, features = binding.get_host_cpu_name(), binding.get_host_cpu_features()
    names = {"avx2": "AVX2", "avx512f": "AVX-512", "avx512vnni": "VNNI", "avxvnni": "VNNI"}
    has = dict.fromkeys(name for feature, name in names.items() if features.get(feature))
    processor = f"{_PROCESSORS.get(model, model)} ({', '.join(has) or platform.machine()})"
    libraries = [
        f"{title} {getattr(sys.modules[module], '__version__', None) or version(module)}"
        for module, title in _LIBRARIES.items()
        if module in sys.modules
    ]
    return (
        f"*Covaria {covaria.__version__} on {processor}, {os.cpu_count()} cores, "
        f"{platform.system()}. {', '.join([f'Python {platform.python_version()}', *libraries])}.*"
    )


def _page(area):
    return RESULTS / f"{area}.md"


def _sections(area):
    """The text under each part's heading."""
    text = _page(area).read_text(encoding="utf-8") if _page(area).exists() else ""
    _, *names_and_texts = re.split(r"^## (\w+)\n", text, flags=re.MULTILINE)
    return dict(zip(names_and_texts[::2], map(str.strip, names_and_texts[1::2]), strict=True))


def publish(area, part, measured):
    """Renew one part's section of its area's page. The others stay as they were measured."""
    name = area.__name__.rpartition(".")[2]
    sections = _sections(name) | {part.__name__: f"{inspect.getdoc(part)}\n\n{measured}"}
    title, _, introduction = inspect.getdoc(area).partition("\n\n")
    blocks = [
        f"# {title.removesuffix('.')}",
        introduction,
        f"`python -m benchmarks {name} [PART] --write` renews a section of this page.\n"
        "[Benchmarks](../README.md) has the method that they share.",
    ]
    for one in area.PARTS:
        unmeasured = f"{inspect.getdoc(one)}\n\n*Not measured for this release.*"
        blocks += [f"## {one.__name__}", sections.get(one.__name__, unmeasured)]
    _page(name).write_text("\n\n".join(filter(None, blocks)) + "\n", encoding="utf-8")


def published(area, part):
    """The rows of a part's tables in results/, each as a dictionary by its table's header."""
    rows = []
    for table in re.findall(r"^(?:\|.*\n)+", _sections(area)[part], re.MULTILINE):
        header, _, *body = (map(str.strip, line.split("|")[1:-1]) for line in table.splitlines())
        header = list(header)
        rows += [dict(zip(header, cells, strict=True)) for cells in body]
    return rows
