from .base import Descriptor as Descriptor
from .base import PatchFunction as PatchFunction
from .sift import RootSift as RootSift
from .sift import Sift as Sift
