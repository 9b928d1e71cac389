from . import benchmark as benchmark
from . import descriptors as descriptors
from . import detectors as detectors
from . import taxonomy as taxonomy
from .benchmark.recall import recall_precision as recall_precision
from .benchmark.regions import matching_score as matching_score
from .benchmark.regions import repeatability as repeatability
from .descriptors.registry import describe as describe
from .detectors.adaptation import adapt_shapes as adapt_shapes
from .detectors.registry import detect as detect
from .errors import CovariaError as CovariaError
from .extraction import extract as extract
from .features import Features as Features
from .imaging.reading import read_image as read_image
from .imaging.scene import Scene as Scene
from .matching.associations import association_counts as association_counts
from .matching.neighbours import Matches as Matches
from .matching.neighbours import match as match
from .matching.verification import Verification as Verification
from .matching.verification import verify as verify
from .report.drawing import draw_matches as draw_matches
from .report.drawing import draw_regions as draw_regions
from .report.taxonomy import write_results as write_results
from .taxonomy.embeddings import embedding_similarity as embedding_similarity
from .taxonomy.similarity import class_similarity as class_similarity

__version__: str
