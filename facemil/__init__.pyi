from . import corpus as corpus
from . import errors as errors
from . import kernels as kernels
from . import metrics as metrics
from .boosting.bags import Bags as Bags
from .boosting.estimator import SSMILBoost as SSMILBoost
from .cast.listing import list_cast as list_cast
from .cast.result import Cast as Cast
from .cast.result import Hints as Hints
from .corpus import correct as correct
from .corpus import export_result as export_result
from .corpus import forget as forget
from .corpus import load as load
from .corpus import run as run
from .dialogue import Dialogue as Dialogue
from .dialogue import read_dialogue as read_dialogue
from .errors import FacemilError as FacemilError
from .method import Method as Method
from .method import extract_tracks as extract_tracks
from .method import make_method as make_method
from .naming.bags import make_bags as make_bags
from .naming.namer import name_tracks as name_tracks
from .result import Result as Result
from .tracks import Space as Space
from .tracks import Tracks as Tracks
from .video.shots import find_shots as find_shots

__version__: str
