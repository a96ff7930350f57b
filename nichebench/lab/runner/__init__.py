"""The run loop and its result."""

from .callbacks import Step
from .result import TRAINING_LOSS_LABEL, Run
from .runner import MAX_SEED, run, validate_run_arguments

__all__ = ["MAX_SEED", "TRAINING_LOSS_LABEL", "Run", "Step", "run", "validate_run_arguments"]
