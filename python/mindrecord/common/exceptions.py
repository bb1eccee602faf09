"""MindSpore's exception classes. As in MindSpore, a problem with a file or a row is a plain `RuntimeError`."""


class MindRecordException(Exception):
    """The base of these exceptions. They are neither `ValueError` nor `TypeError`."""

    def __str__(self) -> str:
        return f"[{type(self).__name__}]: {super().__str__()}"


class ParamValueError(MindRecordException):
    """An argument has an invalid value."""


class ParamTypeError(MindRecordException):
    """An argument has the wrong type."""


class PathNotExistsError(MindRecordException):
    """A file or folder that a converter needs is missing."""


class MRMInvalidSchemaError(MindRecordException):
    """A schema is malformed."""


class MRMBuildSchemaError(MindRecordException):
    """A shape has more than one -1."""


class MRMAddSchemaError(MindRecordException):
    """The writer has a schema already."""


class MRMGetMetaError(MindRecordException):
    """The writer has no schema yet."""


class MRMDefineIndexError(MindRecordException):
    """`add_index` was given a field that holds an array or bytes."""


class MRMDefineCategoryError(MindRecordException):
    """`MindPage.category_field` was set to a field that is not indexed."""


class MRMUnsupportedSchemaError(MindRecordException):
    """Never raised. Scripts may name it."""


class UnknownError(MindRecordException):
    """Never raised. Scripts may name it."""


class ParamMissError(MindRecordException):
    """Never raised. Scripts may name it."""


class DbConnectionError(MindRecordException):
    """Never raised. Scripts may name it."""


class MRMOpenError(MindRecordException):
    """Never raised. Scripts may name it."""


class MRMOpenForAppendError(MindRecordException):
    """Never raised. Scripts may name it."""


class MRMInvalidPageSizeError(MindRecordException):
    """Never raised. Scripts may name it."""


class MRMInvalidHeaderSizeError(MindRecordException):
    """Never raised. Scripts may name it."""


class MRMSetHeaderError(MindRecordException):
    """Never raised. Scripts may name it."""


class MRMWriteDatasetError(MindRecordException):
    """Never raised. Scripts may name it."""


class MRMCommitError(MindRecordException):
    """Never raised. Scripts may name it."""


class MRMLaunchError(MindRecordException):
    """Never raised. Scripts may name it."""


class MRMFinishError(MindRecordException):
    """Never raised. Scripts may name it."""


class MRMCloseError(MindRecordException):
    """Never raised. Scripts may name it."""


class MRMAddIndexError(MindRecordException):
    """Never raised. Scripts may name it."""


class MRMIndexGeneratorError(MindRecordException):
    """Never raised. Scripts may name it."""


class MRMGenerateIndexError(MindRecordException):
    """Never raised. Scripts may name it."""


class MRMInitSegmentError(MindRecordException):
    """Never raised. Scripts may name it."""


class MRMFetchCandidateFieldsError(MindRecordException):
    """Never raised. Scripts may name it."""


class MRMReadCategoryInfoError(MindRecordException):
    """Never raised. Scripts may name it."""


class MRMFetchDataError(MindRecordException):
    """Never raised. Scripts may name it."""


class MRMValidateDataError(MindRecordException):
    """Never raised. Scripts may name it."""


class MRMDefineBlobError(MindRecordException):
    """Never raised. Scripts may name it."""
