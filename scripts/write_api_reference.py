"""Write docs/api.md from the docstrings of the names in the packages' __init__.pyi files."""

import ast
import re
import runpy
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src"
PAGE = ROOT / "docs" / "api.md"
INTRODUCTION = """# API reference

`python scripts/write_api_reference.py` writes this page from the docstrings, whose examples run in
the tests. `ImageLike` is [an image in any form](images.md), and `Array` a NumPy array. Arguments
after a `*` are given by name. Bad input raises `CovariaError`. A class also has the fields and
methods of its base."""

# The report package has no __init__.pyi: its functions are imported from their own modules.
REPORT_MODULES = {
    "covaria.report.benchmark_page": ["benchmark_figures", "write_benchmark_report"],
    "covaria.report.benchmark_plots": [
        "plot_by_parameter",
        "plot_by_transformation",
        "plot_recall",
    ],
    "covaria.report.pairs.page": ["pair_figures", "write_pair_report"],
    "covaria.report.pairs.plots": ["plot_by_angle", "plot_pose_errors"],
}
LINE_LENGTH = 100
DEFAULTS = runpy.run_path(str(SOURCE / "covaria" / "defaults.py"))
# A heading, and the indented or blank lines below it.
SECTION = re.compile(r"^(Args|Attributes|Returns|Example):\n((?:(?: {4}.*)?(?:\n|\Z))+)", re.M)


def reference():
    """The whole page. It comes from the source text, so it needs no extra installed."""
    modules = {"covaria": exported("covaria")}
    at_the_top = {ast.dump(node) for node in modules["covaria"]}
    for stub in sorted(SOURCE.glob("covaria/*/__init__.pyi")):
        package = f"covaria.{stub.parent.name}"
        modules[package] = [node for node in exported(package) if ast.dump(node) not in at_the_top]
    for module, names in REPORT_MODULES.items():
        modules[module] = [definition(module, name) for name in names]

    parts = [INTRODUCTION, "\n".join(contents_line(*item) for item in modules.items())]
    for module, nodes in modules.items():
        parts.append(f"## {module}")
        for node in nodes:
            parts += [f"### {module}.{node.name}", *entry(node)]
    return with_default_names("\n\n".join(parts) + "\n")


def with_default_names(page):
    """Readers want 'rootsift' where the source has DEFAULT_DESCRIPTOR."""
    return re.sub(r"\b[A-Z_]{8,}\b", lambda word: spelt_out(word[0]), page)


def spelt_out(word):
    return repr(DEFAULTS[word]) if word in DEFAULTS else word


def exported(package):
    """The definitions that a package's stub names: its functions, and then its classes."""
    stub = SOURCE.joinpath(*package.split("."), "__init__.pyi")
    nodes = [
        definition(f"{package}.{line.module}", alias.name)
        for line in parsed(stub)
        if isinstance(line, ast.ImportFrom) and line.module
        for alias in line.names
    ]
    return sorted(nodes, key=lambda node: (isinstance(node, ast.ClassDef), node.name))


def definition(module, name):
    """A function or class, in the module or in the one that it is imported from."""
    for node in parsed(SOURCE.joinpath(*module.split(".")).with_suffix(".py")):
        if getattr(node, "name", None) == name:
            return node
        if isinstance(node, ast.ImportFrom) and any(alias.name == name for alias in node.names):
            return definition(node.module, name)
    raise ValueError(f"{module} does not define {name}")


def parsed(path):
    return ast.parse(path.read_text(encoding="utf-8")).body


def contents_line(module, nodes):
    anchor = module.replace(".", "")
    links = (f"[{node.name}](#{anchor}{node.name.lower()})" for node in nodes)
    return f"- **{module}**: {', '.join(links)}"


def entry(node):
    """The paragraphs for one public name."""
    if not ast.get_docstring(node):
        raise ValueError(f"{node.name} is public, but has no docstring")
    if isinstance(node, ast.FunctionDef):
        return [code(signature(node)), function_prose(node)]
    methods = [member for member in node.body if isinstance(member, ast.FunctionDef)]
    fields = [ast.unparse(member) for member in node.body if is_public_field(member)]
    fields += [signature(member) for member in methods if member.name == "__init__"]
    bases = f"({', '.join(map(ast.unparse, node.bases))})" if node.bases else ""
    body = textwrap.indent("\n".join(fields), "    ")
    parts = [code(f"class {node.name}{bases}\n{body}".strip()), prose(node)]
    for member in methods:
        if not member.name.startswith("_") and ast.get_docstring(member):
            title = f"{node.name}.{signature(member, wrap=False)}"
            parts.append(f"**`{title}`**: {function_prose(member)}")
    return parts


def is_public_field(member):
    is_field = isinstance(member, ast.AnnAssign)
    return is_field and not re.search(r"^_|: ClassVar", ast.unparse(member))


def is_property(node):
    return any("property" in ast.unparse(decorator) for decorator in node.decorator_list)


def result_type(node):
    return ast.unparse(node.returns).strip("'") if node.returns else "None"


def signature(node, wrap=True):
    returns = result_type(node)
    if is_property(node):
        return f"{node.name}: {returns}"
    arguments = re.sub(r"^(self|cls)\b(, )?", "", ast.unparse(node.args)).replace("=", " = ")
    line = f"{node.name}({arguments}) -> {returns}"
    if wrap and len(line) > LINE_LENGTH:
        listed = re.sub(r", (?=\*|\w+:)", ",\n    ", arguments)
        return f"{node.name}(\n    {listed},\n) -> {returns}"
    return line


def code(text, language=""):
    return f"```{language}\n{text}\n```"


def function_prose(node):
    has_result = result_type(node) != "None" and not is_property(node)
    if has_result and not re.search(r"\b([Rr]eturn|[Yy]ield)", ast.get_docstring(node)):
        raise ValueError(f"{node.name} is public, but its docstring does not say what it returns")
    return prose(node)


def prose(node):
    """A docstring as Markdown."""
    return SECTION.sub(section, ast.get_docstring(node)).strip()


def section(found):
    """An example becomes a block of code, and named entries a list."""
    heading, body = found[1], textwrap.dedent(found[2]).strip()
    if heading == "Example":
        return f"**Example**\n\n{code(body, 'pycon')}\n\n"
    if heading == "Returns":
        return f"**Returns:** {' '.join(body.split())}\n\n"
    entries = re.sub(r"\n +", " ", body)
    return re.sub(r"^([\w*, ]+): ", r"- `\1`: ", entries, flags=re.M) + "\n\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
