"""The methods that run when none is named. It imports nothing, so commands can show them."""

DEFAULT_DETECTOR = "hessian-affine"
DEFAULT_DESCRIPTOR = "rootsift"
PAPER_DETECTOR = "classic:hessian-affine"
"""That of Hemery's protocol."""
