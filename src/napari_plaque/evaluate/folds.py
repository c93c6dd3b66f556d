"""Which cases train and which are scored. A subject is never on both sides."""

from collections.abc import Sequence
from typing import NamedTuple

from napari_plaque.core.errors import PlaqueError
from napari_plaque.core.settings import subject_key


class Fold(NamedTuple):
    training: list[int]
    test: list[int]


def leave_subjects_out(subjects: Sequence[str], most: int | None = None) -> list[Fold]:
    """`subjects` names the subject of each case. Past `most` folds, several go out at a time."""
    from sklearn.model_selection import GroupKFold, LeaveOneGroupOut  # slow to import

    if len(set(subjects)) < 2:
        raise PlaqueError(
            "Leaving one subject out needs two subjects or more with truth. Add cases, or name a "
            "second study with --test."
        )
    splitter = GroupKFold(most) if most and len(set(subjects)) > most else LeaveOneGroupOut()
    folds = (Fold(a.tolist(), b.tolist()) for a, b in splitter.split(subjects, groups=subjects))
    return sorted(folds, key=lambda fold: fold.test)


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
