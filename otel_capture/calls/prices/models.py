"""Which model a call is billed for, and the names under which to look for its price."""

import re
from typing import NamedTuple

from ..facts import is_azure, model_names

# A seller's path or region before a name, and a date or a seller's version after it.
_BEFORE = re.compile(r"^(.*/)?([a-z-]+\.(?=[a-z]))*")
_AFTER = re.compile(r"(-latest|[-@]\d{4}-?\d\d-?\d\d|-0\d\d)?(-v\d+(:\d+)?|:[a-z]+)?$")
_BETWEEN_WORDS = re.compile(r"[-._]")


class ServedModel(NamedTuple):
    """The model that the request and the reply name, and who served it. What is not known is empty."""

    asked: str
    answered: str = ""
    provider: str = ""
    server: str = ""
    tier: str = ""
    region: str = ""

    @property
    def name(self) -> str:
        """The name that a row of the price file should match."""
        return self.answered if self._is_replaced else self.asked or self.answered

    @property
    def list_names(self) -> list[str]:
        """The names to look up in the list, in lower case and best first.

        The model that answered is billed. The request's name counts only if it names the same model. It then
        comes first if it has a seller's prefix or suffix, which can change the price, as a region does.
        """
        asked = self.asked.lower()
        answered = self.answered.lower()
        if self._is_replaced:
            return [answered]
        says_more = ":" in asked or _BEFORE.sub("", asked) != asked
        is_first = says_more and not is_azure(self.provider, self.server)
        return [name for name in ((asked, answered) if is_first else (answered, asked)) if name]

    @property
    def row_names(self) -> list[str]:
        """The names to look up in the user's prices, where a row may also name an alias or a deployment."""
        if self._is_replaced:
            return [self.answered.lower(), self.asked.lower()]
        return model_names(self.asked, self.answered, self.provider, self.server)

    @property
    def _is_replaced(self) -> bool:
        return bool(self.asked and self.answered) and _words(self.asked) != _words(self.answered)

    def of_iteration(self, name: str) -> "ServedModel":
        """Return the model of an iteration that has this name, which is empty for the call's own model."""
        if not name or _words(name) == _words(self.answered or self.asked):
            return self
        # Fast mode speeds up only the model that the request names.
        return self._replace(asked=name, answered="", tier="" if self.tier == "fast" else self.tier)


def _words(name: str) -> list[str]:
    """Return what two names of one model share, such as `claude-sonnet-4-6` and `x/claude-4.6-sonnet`."""
    bare = _AFTER.sub("", _BEFORE.sub("", name.lower()), count=1)
    words = [word for word in _BETWEEN_WORDS.split(bare) if word != "0"]
    return sorted(words, key=str.isdigit)
