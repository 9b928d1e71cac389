from .base import Detector as Detector
