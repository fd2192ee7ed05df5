"""Datasets of demonstrations: reading, checking, caching and writing them."""
