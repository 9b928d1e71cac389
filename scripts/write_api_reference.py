"""Write docs/api.md from the docstrings of the names in the packages' __init__.pyi files."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "api.md"
INTRODUCTION = """# API reference

`python scripts/write_api_reference.py` writes this page from the docstrings. `ImageLike` is a
path, a Pillow image or an array, and `Array` a NumPy array. Bad input raises `CovariaError`.
A class also has the fields and methods of its base."""


def reference():
    """The whole page. It comes from the source text, so it needs no extra installed."""
    packages = {"covaria": public_definitions(ROOT / "src" / "covaria")}
    for stub in sorted(ROOT.glob("src/covaria/*/__init__.pyi")):
        own = public_definitions(stub.parent)
        shared = {ast.dump(node) for node in packages["covaria"]}
        packages[f"covaria.{stub.parent.name}"] = [n for n in own if ast.dump(n) not in shared]
    parts = [INTRODUCTION, "\n".join(map(contents_line, packages.items()))]
    for package, nodes in packages.items():
        parts.append(f"## {package}")
        for node in nodes:
            parts += [f"### {package}.{node.name}", *entry(node)]
    return "\n\n".join(filter(None, parts)) + "\n"


def public_definitions(folder):
    nodes = []
    for line in parsed(folder / "__init__.pyi"):
        if isinstance(line, ast.ImportFrom) and line.module:
            body = parsed(folder.joinpath(*line.module.split(".")).with_suffix(".py"))
            defined = {getattr(node, "name", None): node for node in body}
            nodes += [defined[alias.name] for alias in line.names]
    return sorted(nodes, key=lambda node: (isinstance(node, ast.ClassDef), node.name))


def parsed(path):
    return ast.parse(path.read_text(encoding="utf-8")).body


def contents_line(item):
    package, nodes = item
    anchor = package.replace(".", "")
    links = (f"[{node.name}](#{anchor}{node.name.lower()})" for node in nodes)
    return f"- **{package}**: {', '.join(links)}"


def entry(node):
    if not ast.get_docstring(node):
        raise ValueError(f"{node.name} is public, but has no docstring")
    if isinstance(node, ast.FunctionDef):
        return [code(signature(node)), prose(node)]
    fields = [
        f"    {ast.unparse(member)}"
        for member in node.body
        if isinstance(member, ast.AnnAssign)
        and not re.search(r"^_|: ClassVar", ast.unparse(member))
    ]
    methods = [member for member in node.body if isinstance(member, ast.FunctionDef)]
    fields += [f"    {signature(member)}" for member in methods if member.name == "__init__"]
    bases = f"({', '.join(map(ast.unparse, node.bases))})" if node.bases else ""
    parts = [code("\n".join([f"class {node.name}{bases}", *fields])), prose(node)]
    for member in methods:
        if not member.name.startswith("_") and ast.get_docstring(member):
            parts.append(f"**`{node.name}.{signature(member, wrap=False)}`**: {prose(member)}")
    return parts


def signature(node, wrap=True):
    returns = ast.unparse(node.returns).strip("'")
    if any("property" in ast.unparse(decorator) for decorator in node.decorator_list):
        return f"{node.name}: {returns}"
    arguments = re.sub(r"^(self|cls)\b(, )?", "", ast.unparse(node.args)).replace("=", " = ")
    line = f"{node.name}({arguments}) -> {returns}"
    if wrap and len(line) > 100:
        listed = re.sub(r", (?=\*|\w+:)", ",\n    ", arguments)
        return f"{node.name}(\n    {listed},\n) -> {returns}"
    return line


def code(text):
    return f"```\n{text}\n```"


def prose(node):
    """A docstring as Markdown: the indented entries under a heading such as Args become a list."""
    text = re.sub(r"\n {8}", " ", ast.get_docstring(node))
    text = re.sub(r"^(Args|Attributes):\n", "", text, flags=re.MULTILINE)
    return re.sub(r"^ {4}([\w*, ]+): ", r"- `\1`: ", text, flags=re.MULTILINE)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
