"""Running policies and recording their trials."""
