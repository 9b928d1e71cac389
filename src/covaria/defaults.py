"""The methods that run when none is named. It imports nothing, so commands can show them."""

DEFAULT_DETECTOR = "hessian-affine"
DEFAULT_DESCRIPTOR = "rootsift"
PAPER_DETECTOR = "classic:hessian-affine"
"""That of Hemery's protocol."""

ASSOCIATIONS_DETECTOR = "hessian-affine(border_margin=8, border_bonus=0)"
"""In a photograph of one object, regions near the border show the background."""
