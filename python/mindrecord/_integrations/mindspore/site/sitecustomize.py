"""`mindrecord run` puts this on the path of every Python that it starts. It waits until MindSpore is imported."""

from __future__ import annotations

import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType


class _Watcher:
    """Finds no module itself, but has MindSpore's loader call us when it is done."""

    def find_spec(self, name: str, path: None = None, target: None = None) -> ModuleSpec | None:
        if name != "mindspore":
            return None
        others = (finder for finder in sys.meta_path if type(finder).__name__ != "_Watcher")
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None and spec.loader is not None:
            load = spec.loader.exec_module

            def load_and_hook(module: ModuleType) -> None:
                load(module)
                _hook()

            vars(spec.loader)["exec_module"] = load_and_hook
        return spec


def _hook() -> None:
    try:
        from mindrecord._integrations.mindspore import start
    except ImportError as error:
        print(f"mindrecord: {sys.executable} runs MindSpore's own datasets: {error}", file=sys.stderr)
    else:
        start.start()


def _chain() -> None:
    """Runs the `sitecustomize` that this one hides, which then has the name."""
    folder = os.path.dirname(__file__)
    own = sys.modules.pop(__name__)
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    try:
        __import__(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, own)


def _close_ledger(keeper: int) -> None:
    if os.getpid() == keeper:
        from mindrecord._integrations.mindspore import ledger

        ledger.close()


def _sign_ledger() -> None:
    """See `ledger.py`, which is not imported, since this Python may not have it."""
    try:
        descriptor = os.open(os.environ.get("MINDRECORD_RUN_LEDGER", ""), os.O_WRONLY | os.O_APPEND)
    except OSError:
        return
    os.write(descriptor, f"started {os.getpid()}\n".encode())
    os.close(descriptor)
    if os.environ.pop("MINDRECORD_RUN_KEEPER", "") == str(os.getpid()):
        atexit.register(_close_ledger, os.getpid())


_sign_ledger()
if "mindspore" in sys.modules:
    _hook()
else:
    sys.meta_path.insert(0, _Watcher())  # type: ignore[arg-type]
if __name__ == "sitecustomize":
    _chain()
