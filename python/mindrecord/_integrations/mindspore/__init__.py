"""Runs MindSpore's own datasets on our engine. They stay as they are, and only their plan is replaced."""
