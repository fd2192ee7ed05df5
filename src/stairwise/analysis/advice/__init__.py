"""What to record next, from a policy's trials and the setups that it was shown."""

from stairwise.analysis.advice.whole import Advice, advise
from stairwise.analysis.advice.words import Reason

__all__ = ["Advice", "Reason", "advise"]
