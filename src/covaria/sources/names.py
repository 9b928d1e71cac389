"""The one reader of names files: which class a number stands for, and which words an id."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import PurePath
from typing import Any

from covaria.errors import CovariaError, require
from covaria.files.tables import headers, is_table, read_table
from covaria.files.tables.text import decoded, read_bytes
from covaria.files.writing import PathLike
from covaria.sources.labels import ClassIndex, class_names, composed, label_array, label_text

type NamesLike = "PathLike | Iterable[Any] | Mapping[Any, Any] | Names"

_TITLE_ROWS = 4
_WHOLE = re.compile(r"\d{1,18}", re.ASCII)
# WordNet's n02114367 or 02114367-n, Open Images' /m/011k07, or a number.
_ID = r"[nvars]\d{8}|\d{8}-[nvars]|/[mg]/\w+|\d+"
_ID_AND_WORDS = re.compile(rf"(?P<id>{_ID})(?:\s*[:,;]\s*|\s+)(?P<words>\S.*)")
# Where Ultralytics, Hugging Face and COCO keep the names, among other settings.
_SECTIONS = ("names", "id2label", "categories", "classes", "class_names", "labels", "label2id")


@dataclass(frozen=True, eq=False, repr=False)
class Names:
    """A list of classes.

    Attributes:
        order: The class that each number stands for, by its id if it has one. The numbers
            ascend. They count from 0 unless the file gives its own.
        words: The readable name of each id. Where there are no ids, the numbers serve.
    """

    order: Mapping[int, str]
    words: Mapping[str, str]

    def rename(self, classes: Iterable[str]) -> list[str]:
        """The classes in words, where known. Two that share their words keep their ids too."""
        old, ids = list(classes), list(self.words)
        index = ClassIndex(ids)
        found = map(index.find, old)
        new = [
            name if at is None else self.words[ids[at]] for name, at in zip(old, found, strict=True)
        ]
        uses = Counter(new)
        return [
            words if uses[words] == 1 or words == name else f"{words} ({name})"
            for name, words in zip(old, new, strict=True)
        ]

    def __repr__(self) -> str:
        return f"Names({len(self.order)} classes)"


def read_names(source: NamesLike, content: bytes | None = None) -> Names:
    """Read a list of classes.

    Args:
        source: A text file with a name, or an id and its words, on each line; Ultralytics'
            YAML; JSON; a table with the columns id and name; or a list or a dictionary, such as
            torchvision's `class_to_idx` or a Hugging Face model's `id2label`.
        content: The file's bytes, if it lies in an archive.

    Returns:
        The classes in their order, and the words for their ids.

    Example:
        >>> read_names({"n02114367": "timber wolf, grey wolf"}).rename(["n02114367"])
        ['timber wolf']
    """
    if isinstance(source, Names):
        return source
    if not isinstance(source, str | PurePath) and not hasattr(source, "__fspath__"):
        return _from_data(source, "the list of classes")
    path: Any = source
    suffix = PurePath(path).suffix.lower()
    if is_table(path) and suffix not in (".txt", ".json"):
        return _from_table(path, content)
    text = decoded(read_bytes(path) if content is None else content, path)
    if suffix in (".yaml", ".yml", ".json") or text.lstrip().startswith(("{", "[")):
        return _from_data(_parsed(text, str(path), suffix), str(path))
    return _from_lines(text.rstrip().splitlines(), str(path))


def _parsed(text: str, name: str, suffix: str) -> Any:
    import yaml

    try:
        # YAML also covers a Python dictionary that was printed to a file. The base loader keeps
        # every value as text, where another would turn the class "no" into False and 010 into 8.
        loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
        return json.loads(text) if suffix == ".json" else yaml.load(text, loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise CovariaError(f"cannot read {name}: {' '.join(str(error).split())[:160]}") from None


def _from_data(data: Any, name: str) -> Names:
    if isinstance(data, Mapping):
        sections = (data[key] for key in _SECTIONS if isinstance(data.get(key), list | dict))
        data = next(sections, data)
    if isinstance(data, Mapping):
        return _from_mapping(data, name)
    require(not isinstance(data, str | set) and isinstance(data, Iterable), f"{name} is no list")
    items = list(data)
    if items and all(isinstance(item, Mapping) and {"id", "name"} <= set(item) for item in items):
        return _from_pairs([(label_text(item["id"]), item["name"]) for item in items], name)
    values = label_array(items)
    require(values.ndim == 1, f"{name} must hold one name for each class")
    return _from_pairs([(str(at), value) for at, value in enumerate(values.tolist())], name)


def _from_mapping(data: Mapping[Any, Any], name: str) -> Names:
    keys, values = list(map(label_text, data)), list(data.values())
    numbered = all(map(_WHOLE.fullmatch, keys))
    if numbered and all(isinstance(value, list | tuple) and len(value) == 2 for value in values):
        # Keras' imagenet_class_index.json: {"0": ["n01440764", "tench"]}.
        ids = _from_pairs([(key, pair[0]) for key, pair in zip(keys, values, strict=True)], name)
        return Names(ids.order, _from_pairs([(str(a), b) for a, b in values], name).words)
    nested = any(isinstance(value, list | dict) for value in values)
    settings = {"train", "val"} <= set(keys) or "model_type" in keys
    require(not nested and not settings, f"{name} has no list called 'names'")
    keyed_by_name = all(isinstance(key, str) for key in data) or not numbered
    if keyed_by_name and all(isinstance(value, Integral) for value in values):
        return _from_pairs(list(zip(map(str, values), keys, strict=True)), name)
    return _from_pairs(list(zip(keys, values, strict=True)), name)


def _from_lines(lines: list[str], name: str) -> Names:
    lines = [line.strip() for line in lines]
    filled = list(filter(None, lines))
    if filled and all("\t" in line for line in filled):
        return _from_table(name, "\n".join(filled).encode())
    matches = [match for line in filled if (match := _ID_AND_WORDS.fullmatch(line))]
    if len(matches) == len(filled):
        return _from_pairs([(match["id"], match["words"]) for match in matches], name)
    if len(filled) > 1 and len(matches) == len(filled) - 1 and "," in filled[0]:
        return _from_table(name, "\n".join(filled).encode())
    # Some programs count an empty line as a class and some do not.
    if "" in lines:
        raise CovariaError(f"{name}, line {lines.index('') + 1}: remove the empty line, or name it")
    return _from_pairs([(str(at), line) for at, line in enumerate(lines)], name)


def _from_table(path: PathLike, content: bytes | None) -> Names:
    table = read_table(path, content, header=False)
    # A class may be called "file" or "group", but hardly "name" or "label".
    cells = (cell for at in range(len(table.header)) for cell in table.sample(at)[:_TITLE_ROWS])
    known = {*headers.NAME, *headers.NAME_ID}
    if known & set(map(headers.title_key, cells)):
        titled = read_table(path, content)
        table = titled if known & set(map(headers.title_key, titled.header)) else table
    titles, columns = (
        table.header,
        [class_names(table.texts(at)) for at in range(len(table.header))],
    )
    if len(columns) == 1:
        return _from_pairs([(str(at), text) for at, text in enumerate(columns[0])], table.name)
    by_title = dict(zip(map(headers.title_key, titles), columns, strict=True))
    words = next((by_title[key] for key in headers.NAME if key in by_title), columns[1])
    titled_ids = (
        by_title[key] for key in (*headers.NAME_ID, "") if key in by_title and any(titles)
    )
    ids = next((column for column in titled_ids if column is not words), columns[0])
    require(
        ids is not words and (len(columns) == 2 or any(key in by_title for key in headers.NAME)),
        f"{table.name} needs the columns 'id' and 'name'",
    )
    if all(map(_WHOLE.fullmatch, words)) and not all(map(_WHOLE.fullmatch, ids)):
        ids, words = words, ids
    return _from_pairs(list(zip(ids, words, strict=True)), table.name)


def _from_pairs(pairs: list[tuple[str, Any]], name: str) -> Names:
    """Each pair is a number or an id, and its class."""
    require(pairs, f"{name} names no class")
    texts: dict[str, str] = {}
    for key, value in pairs:
        text = composed(label_text(value))
        require(text.strip(), f"{name}: the class {key} has no name")
        require(texts.setdefault(key, text) == text, f"{name} gives {key} two names")
    if all(map(_WHOLE.fullmatch, texts)):
        return Names({int(key): texts[key] for key in sorted(texts, key=int)}, texts)
    words = {key: _first_synonym(text) for key, text in texts.items()}
    return Names(dict(enumerate(texts)), words)


def _first_synonym(words: str) -> str:
    """WordNet lists synonyms, as in "timber wolf, grey wolf, Canis lupus"."""
    return words.partition(", ")[0]
