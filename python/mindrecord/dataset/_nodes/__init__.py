"""A pipeline as a tree of nodes, each of which adds itself to the engine's plan."""
