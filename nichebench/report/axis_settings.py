"""Applies a user's axis labels and scales to a figure."""

from .. import validation
from ..storage.schema import AxisSettings
from .style import Figure, escape_label


def apply_axis_settings(figure: Figure, settings: AxisSettings) -> Figure:
    """Return `figure` with the labels and the scales that `settings` gives.

    Raises:
        ValueError: If a scale is unknown, or the axis cannot have it.
    """
    layout = dict(figure["layout"])
    for name, label, scale in (("x", settings.x_label, settings.x_scale), ("y", settings.y_label, settings.y_scale)):
        axis = layout[f"{name}axis"] = dict(layout.get(f"{name}axis", {}))
        if label is not None:
            validation.require_instance(f"{name}_label", label, str, "'test accuracy'")
            if not axis.get("visible", True):
                raise ValueError(f"{name}_label does not apply: this figure has no {name} axis")
            axis["title"] = {"text": escape_label(label)}
        if scale is None:
            continue
        validation.require_choice(f"{name}_scale", scale, ("linear", "log"))
        if scale != axis.get("type", "linear"):
            if "tickvals" in axis or not axis.get("visible", True):
                raise ValueError(f"{name}_scale does not apply: this figure's {name} axis has names or ranks")
            axis["type"] = scale
            axis.pop("range", None)  # it is in the units of the previous scale
        values = [value for trace in figure["data"] for value in trace[name] if value is not None]
        if scale == "log" and values and min(values) <= 0:
            if max(values) <= 0:
                raise ValueError(f"{name}_scale='log' needs a value above 0, and the highest is {max(values):g}")
            axis["title"] = {"text": f"{axis.get('title', {}).get('text', '')} (only values above 0)"}
    return figure | {"layout": layout}
