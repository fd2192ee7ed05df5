"""Trials and what they show: intervals, comparisons and the effects of factors."""

from stairwise.analysis.scores import Scoring
from stairwise.analysis.summary import Summary, summarise
from stairwise.analysis.trials import Results, Trial, load_results, save_results

__all__ = ["Results", "Scoring", "Summary", "Trial", "load_results", "save_results", "summarise"]
