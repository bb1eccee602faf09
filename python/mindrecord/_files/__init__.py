"""Datasets as files: opening, reading and writing them."""
