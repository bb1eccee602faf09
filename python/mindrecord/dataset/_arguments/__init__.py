"""Turns the arguments of the more intricate steps into their specs."""
