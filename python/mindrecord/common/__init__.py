"""Names that MindSpore keeps in ``mindspore.mindrecord.common``."""
