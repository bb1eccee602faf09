"""Marks for tests of what some operating systems lack, and what each measures in its own way."""

import ctypes
import os
import sys
import tempfile

import pytest

IS_WINDOWS = sys.platform == "win32"


def _can_make_symlinks():
    """Windows needs a privilege for them, and Wine only pretends."""
    with tempfile.TemporaryDirectory() as folder:
        link = os.path.join(folder, "link")
        try:
            os.symlink("target", link)
        except OSError:
            return False
        return os.path.islink(link)


HAS_SYMLINKS = _can_make_symlinks()

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's /proc, limits, maps or LD_PRELOAD")
needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="it needs fork, which is used only on Linux")
needs_unix = pytest.mark.skipif(IS_WINDOWS, reason="it needs Unix's signals, shell, named pipes or terminals")
needs_modes = pytest.mark.skipif(IS_WINDOWS, reason="files on Windows have no modes")
needs_symlinks = pytest.mark.skipif(not HAS_SYMLINKS, reason="symbolic links cannot be made here")
needs_windows = pytest.mark.skipif(not IS_WINDOWS, reason="it is about Windows' own rules")

# A statement by which a script gets Ctrl-C. On Windows, os.kill would end it.
CTRL_C = "signal.raise_signal(signal.SIGINT)" if IS_WINDOWS else "os.kill(os.getpid(), signal.SIGINT)"


def size_on_disk(path):
    """The bytes that a file takes, without its holes."""
    if not IS_WINDOWS:
        return os.stat(path).st_blocks * 512
    import msvcrt

    # FILE_STANDARD_INFO, whose class is 1, starts with that number.
    info = (ctypes.c_int64 * 3)()
    with open(path, "rb") as file:
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(file.fileno()))
        assert ctypes.windll.kernel32.GetFileInformationByHandleEx(handle, 1, info, ctypes.sizeof(info))
    return info[0]
