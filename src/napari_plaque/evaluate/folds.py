"""Which cases train and which are scored. A subject is never on both sides."""

from collections.abc import Sequence
from typing import NamedTuple

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.settings import subject_key


class Fold(NamedTuple):
    training: list[int]
    test: list[int]


def leave_subjects_out(subjects: Sequence[str]) -> list[Fold]:
    """`subjects` names the subject of each case."""
    if len(set(subjects)) < 2:
        raise PlaqueError(
            "Leaving one subject out needs two subjects or more with truth. Add cases, or name a "
            "second study with --test."
        )
    return [
        Fold(
            [index for index, subject in enumerate(subjects) if subject != held],
            [index for index, subject in enumerate(subjects) if subject == held],
        )
        for held in dict.fromkeys(subjects)
    ]


def join_subjects(subjects: Sequence[str], fingerprints: Sequence[bytes]) -> list[str]:
    """Cases that show the same scan are one subject, whatever they are called.

    >>> join_subjects(["a", "b", "c", "B"], [b"1", b"1", b"2", b"3"])
    ['a', 'a', 'c', 'a']
    """
    spellings: dict[str, str] = {}
    joined = [spellings.setdefault(subject_key(name), name) for name in subjects]
    for index, fingerprint in enumerate(fingerprints):
        old, new = joined[index], joined[fingerprints.index(fingerprint)]
        joined = [new if subject == old else subject for subject in joined]
    return joined
