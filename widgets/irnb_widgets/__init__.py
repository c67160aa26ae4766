"""Views for Jupyter that take plain data: real ipywidgets, which a saved notebook still shows."""

from irnb_widgets.basic import Diff, Graph, HeatMap, Table, Timeline

__all__ = ["Diff", "Graph", "HeatMap", "Table", "Timeline"]
