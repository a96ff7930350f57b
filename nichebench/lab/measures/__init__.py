"""Measures, which reduce a finished run or a pool of runs to one value."""

from .base import FunctionOfRun, Measure
from .generalization import HeldOut, TestLoss
from .peak_counts import PeakRatio, Peaks
from .training_loss import CurveLoss, FinalLoss, RelativeLoss

__all__ = [
    "CurveLoss",
    "FinalLoss",
    "FunctionOfRun",
    "HeldOut",
    "Measure",
    "PeakRatio",
    "Peaks",
    "RelativeLoss",
    "TestLoss",
]
