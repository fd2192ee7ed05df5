"""Policies: the interface that all share, and learned ones built as inputs, an optional mask and a head."""
