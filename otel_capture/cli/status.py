"""The exit statuses, and how an error becomes one."""

import traceback
from collections.abc import Callable

from ..report.model.errors import Failure
from .output import say

OK = 0
MATCHED = 1
FAILED = 2
PARTLY_READ = 3
_INTERRUPTED = 130
_NO_MEMORY = "out of memory; allow it more, or give it fewer spans at a time"


def status_of(work: Callable[[], int]) -> int:
    """Do the work, and turn any error into status 2. Python would give 1, which means a match."""
    try:
        return work()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except MemoryError:
        reason = _NO_MEMORY  # said below, when the work's memory is free again
    except ImportError as error:  # a library cannot be mapped into memory, or is damaged
        reason = f"cannot load a library, perhaps for lack of memory: {error}"
    except (Failure, OSError) as failure:
        reason = str(failure)
    except Exception as error:
        # Not its message, which may quote the input.
        place = traceback.extract_tb(error.__traceback__)[-1]
        reason = f"unexpected {type(error).__name__} at {place.filename}:{place.lineno}"
    say(reason)
    return FAILED
