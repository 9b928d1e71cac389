"""One module for each area. Its `PARTS` are functions that yield tables.

A module's docstring opens its page in results/, and a part's docstring is its method.
"""
