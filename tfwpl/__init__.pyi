# The public names. Each is imported at its first use, since most of them need TensorFlow.
from . import callbacks as callbacks
from . import data as data
from . import losses as losses
from . import metrics as metrics
from . import models as models
from . import text as text
from .batches.balanced import balanced_batches as balanced_batches
from .downloads import download as download
from .errors import HeldBack as HeldBack
from .errors import InputError as InputError
from .estimator import TextClassifier as TextClassifier
from .losses import AUCLoss as AUCLoss
from .losses import BiasedCrossEntropy as BiasedCrossEntropy
from .losses import CalibratedWPLoss as CalibratedWPLoss
from .losses import FocalLoss as FocalLoss
from .losses import WPLoss as WPLoss
from .metrics import best_threshold as best_threshold
from .metrics import calibrate as calibrate
from .serving.classifier import Classifier as Classifier
from .serving.classifier import load as load
from .workflows.audit import audit as audit
from .workflows.compare import compare as compare
from .workflows.compare_losses import compare_losses as compare_losses
from .workflows.diff import diff as diff
from .workflows.drift import drift as drift
from .workflows.evaluate import evaluate as evaluate
from .workflows.export import export as export
from .workflows.predict import predict_file as predict_file
from .workflows.reproduce import reproduce as reproduce
from .workflows.rollback import rollback as rollback
from .workflows.suggest import suggest as suggest
from .workflows.threshold import threshold as threshold
from .workflows.train import train as train

__version__: str
