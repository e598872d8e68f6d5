"""Act on a library once the application has imported it.

Importing it ourselves would cost every child process seconds, and would come before the variables that the
application sets for it.
"""

import builtins
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any


def after_import(waiting: dict[str, Callable[[], None]]) -> None:
    """Run and remove each action after the `import` statement that brings in its module."""
    plain_import = builtins.__import__

    def import_and_act(*arguments: Any, **options: Any) -> Any:
        imported = plain_import(*arguments, **options)
        ready = [module for module in tuple(waiting) if _is_loaded(module)]
        if ready and not _is_inside_a_library_import(sys._getframe()):
            actions = [waiting.pop(module, None) for module in ready]
            for action in filter(None, actions):
                action()
        return imported

    builtins.__import__ = import_and_act


def _is_loaded(name: str) -> bool:
    module = sys.modules.get(name)
    return module is not None and not getattr(getattr(module, "__spec__", None), "_initializing", False)


def _is_inside_a_library_import(frame: FrameType | None) -> bool:
    """An instrumentation imports much of its library, and would find that half made."""
    while frame is not None:
        code, name = frame.f_code, frame.f_globals.get("__name__", "__main__")
        if code.co_name == "<module>" and name != "__main__" and "-packages" in code.co_filename:
            return True
        frame = frame.f_back
    return False
