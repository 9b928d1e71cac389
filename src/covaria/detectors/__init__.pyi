from .adaptation import ShapeAdaptation as ShapeAdaptation
from .base import Detector as Detector
from .hessian import HessianAffine as HessianAffine
