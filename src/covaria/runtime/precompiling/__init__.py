"""On a first run, spare cores compile the kernels that a job is about to need."""

from covaria.runtime.precompiling.helpers import expect

__all__ = ["expect"]
