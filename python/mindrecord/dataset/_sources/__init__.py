"""The datasets that a pipeline starts with."""
