"""A Griffe extension, by which mkdocstrings shows our docstrings and defaults as they are meant."""

import re
from importlib import import_module

import griffe

SHARED_ENTRY = re.compile(r"^ {4}\w+(, \w+)+:", re.MULTILINE)


class AsMeant(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:
            text = obj.docstring.value.replace("\nExample:\n", "\nExamples:\n")
            # In "a, b: The two images", Griffe would take what follows a plain space for a type.
            unbroken = ",\N{NO-BREAK SPACE}"
            obj.docstring.value = SHARED_ENTRY.sub(lambda one: one[0].replace(", ", unbroken), text)

    def on_function(self, *, func, **_):
        for parameter in func.parameters:
            parameter.default = spelt_out(parameter.default, func)

    def on_attribute(self, *, attr, **_):
        if attr.parent.is_class:
            attr.value = spelt_out(attr.value, attr)


def spelt_out(default, owner):
    """Readers want 'rootsift' where the source has DEFAULT_DESCRIPTOR."""
    if not (isinstance(default, griffe.ExprName) and default.name.isupper()):
        return default
    value = getattr(import_module(owner.module.path), default.name, None)
    return repr(value) if isinstance(value, str | int | float) else default
