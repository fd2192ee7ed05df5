"""The operator's web page: guided collection, labelling and blind trials."""

from stairwise.station.launch import serve_station
from stairwise.station.runner import Runner

__all__ = ["Runner", "serve_station"]
