"""Policies at work: served over a network, and driving a robot."""
