"""MindSpore's exception classes. Whatever goes wrong with a file or a row is a plain ``RuntimeError``, as there."""


class MindRecordException(Exception):
    """The base of the classes here."""

    def __str__(self) -> str:
        return f"[{type(self).__name__}]: {super().__str__()}"


class ParamValueError(MindRecordException):
    """An argument has a wrong value."""


class ParamTypeError(MindRecordException):
    """An argument has a wrong type."""


class PathNotExistsError(MindRecordException):
    """A converter's source is incomplete."""


class MRMInvalidSchemaError(MindRecordException):
    """A schema is malformed."""


class MRMBuildSchemaError(MindRecordException):
    """A shape has more than one -1."""


class MRMAddSchemaError(MindRecordException):
    """The writer has a schema already."""


class MRMGetMetaError(MindRecordException):
    """The writer has no schema yet."""


class MRMDefineIndexError(MindRecordException):
    """An array or bytes field cannot be indexed."""


class MRMDefineCategoryError(MindRecordException):
    """A category field must be indexed."""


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
