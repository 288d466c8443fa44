"""Results that print as tables, and the warnings that come with them."""

import json
import warnings
from collections.abc import Iterable
from typing import Any


class OddsfitWarning(UserWarning):
    """Something that a reader must know before trusting a fit."""


class SeparationWarning(OddsfitWarning):
    """No finite maximum-likelihood estimate exists."""


class Result(dict[str, Any]):
    """A dictionary with the fields of the shell's `--json`, which prints as the shell's table."""

    def __init__(self, fields: str | dict[str, Any], text: str) -> None:
        super().__init__(json.loads(fields) if isinstance(fields, str) else fields)
        self._text = text

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as a plain dictionary."""
        return dict(self)

    def __repr__(self) -> str:
        return self._text


def is_about_separation(message: str) -> bool:
    return "No finite maximum-likelihood estimate exists." in message


def warn(messages: Iterable[str], stacklevel: int) -> None:
    for message in messages:
        kind = SeparationWarning if is_about_separation(message) else OddsfitWarning
        warnings.warn(message, kind, stacklevel=stacklevel + 1)
