"""Factors, setups and plans: which scenes to record, and in what order."""

from stairwise.design.coverage import Coverage
from stairwise.design.factors import Factor, FactorSpace, Setup
from stairwise.design.plan import Plan, Step
from stairwise.design.strategies import STRATEGIES, make_plan
from stairwise.design.yaml_files import load_factors, load_plan, save_factors, save_plan

__all__ = [
    "STRATEGIES",
    "Coverage",
    "Factor",
    "FactorSpace",
    "Plan",
    "Setup",
    "Step",
    "load_factors",
    "load_plan",
    "make_plan",
    "save_factors",
    "save_plan",
]
