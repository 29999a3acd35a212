"""The names of columns, arrays and files: how they are spelt and sorted, and what they suggest."""

import re
import unicodedata
from collections.abc import Iterable

from microbench.support.files import encodable

_LABEL = re.compile(
    r"((true|gt|test|class)_?)?(labels?|class(es)?|targets?|category|ground_?truth)"
    r"(_?(id|idx|index|name|true|test))?"
)
_SHORT_LABEL = re.compile(r"((test|val|true)_)?y(_(test|val|true))?")
_IDENTITY = re.compile(
    r"unnamed_\d+|((row|sample|image)_?)?(id|idx|index|no|nr)|row|#|file_?(name|path)?|path"
)
_TIME = re.compile(r"t|time(_?stamp)?(_\w+)?|date(_?time)?|sample|seconds|ms|millis")


def one_spelling(name: str) -> str:
    """Return a name in one Unicode form, so that equal names compare equal."""
    # MacOS stores the accents in a folder's name decomposed.
    return unicodedata.normalize("NFC", encodable(name))


def natural_key(name: str) -> list[str | int]:
    """Return a key that sorts names or paths with 2 before 10, and a folder's files together."""
    parts = re.split(r"([0-9]+)", name.replace("/", "\0"))
    return [int(part) if position % 2 else part for position, part in enumerate(parts)]


def _plain(name: str) -> str:
    return re.sub(r"[^\w#]+", "_", name.casefold()).strip("_")


def is_surely_label_name(name: str) -> bool:
    return bool(_LABEL.fullmatch(_plain(name)))


def is_label_name(name: str) -> bool:
    """Return whether a column of this name may hold labels.

    That includes y, which may be an axis.
    """
    return is_surely_label_name(name) or bool(_SHORT_LABEL.fullmatch(_plain(name)))


def labels_for(names: Iterable[str], samples: str | None) -> list[str]:
    """Return the names of labels that share a word with `samples`, as y_train and x_train do."""
    theirs, found = _plain(samples or "").split("_"), []
    for name in names:
        words = _plain(name).split("_")
        own = [word for word in words if word not in theirs]
        if own != words and is_label_name("_".join(own)):
            found.append(name)
    return found


def is_identity_name(name: str) -> bool:
    return bool(_IDENTITY.fullmatch(_plain(name)))


def is_time_name(name: str) -> bool:
    """Return whether a name suggests a time.

    Such a column may still be one of the model's inputs.
    """
    return bool(_TIME.fullmatch(_plain(name)))
