"""`mindrecord run`: runs a script's MindSpore datasets on our engine.

The script's objects stay as they are. When one is iterated over, `translation` turns as much of it as possible into a
pipeline of ours, with one *rule* for each kind of step. A rule raises `Declined` to leave its step to MindSpore.
"""
