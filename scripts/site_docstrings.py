"""A Griffe extension, by which mkdocstrings shows our docstrings and defaults as they are meant."""

import re

import griffe

from covaria import defaults

SHARED_ENTRY = re.compile(r"^ {4}\w+(, \w+)+:", re.MULTILINE)


class AsMeant(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:
            text = obj.docstring.value.replace("\nExample:\n", "\nExamples:\n")
            # In "a, b: The two images", Griffe would take what follows a plain space for a type.
            unbroken = ",\N{NO-BREAK SPACE}"
            obj.docstring.value = SHARED_ENTRY.sub(lambda one: one[0].replace(", ", unbroken), text)

    def on_function(self, *, func, **_):
        """Readers want 'rootsift' where the source has DEFAULT_DESCRIPTOR."""
        for parameter in func.parameters:
            if (name := str(parameter.default)).isupper() and hasattr(defaults, name):
                parameter.default = repr(getattr(defaults, name))
