"""Bags of instances, which may overlap, and what each says of each class."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from facemil._arrays import LARGEST_WEIGHT, bag_table, checked_offsets, indices, numbers, table
from facemil.errors import InputError


class Bags:
    """Bag i holds the rows `members[offsets[i]:offsets[i + 1]]` of `instances`, and at least one.

    instances: (n, features). It is not copied.
    members: (k,) row numbers. A row may be in any number of bags.
    offsets: (bags + 1,), from 0 to k.
    targets: (bags, classes), the probability that a bag holds a class: 0 or 1 for a label, else a prior.
    weights: (bags, classes) or (bags,), 1 by default. 0 means that the bag says nothing of that class.
    priors: (bags,) bool, True for the unlabelled bags, whose weights lambda scales (Eq. 4).
    classes: a label for each column of `targets`.
    """

    def __init__(
        self,
        instances: ArrayLike,
        members: ArrayLike,
        offsets: ArrayLike,
        targets: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        priors: ArrayLike | None = None,
        classes: Sequence[Any] | NDArray | None = None,
    ) -> None:
        self.instances = numbers(instances, "instances", 2)
        if not self.instances.shape[1]:
            raise InputError("instances must have at least one feature")
        self.members = indices(members, "members", len(self.instances))
        self.offsets = checked_offsets(offsets, len(self.members))
        self.priors = np.zeros(len(self), bool) if priors is None else numbers(priors, "priors", 1)
        if self.priors.shape != (len(self),) or (len(self) and self.priors.dtype != bool):
            raise InputError(f"priors must be True or False for each of the {len(self)} bags")
        self.classes = None if classes is None else tuple(classes)
        self.targets: NDArray[np.float32] | None = None
        self.weights: NDArray[np.float32] | None = None
        if targets is None:
            if weights is not None or priors is not None or classes is not None:
                raise InputError("weights, priors and classes describe targets: pass those too")
            return
        shape = len(self), table(targets, "targets").shape[1]
        if not shape[1]:
            raise InputError("targets must have a column for each class, and there must be a class")
        self.targets = bag_table(targets, "targets", shape, 1)
        self.weights = bag_table(
            np.ones(shape) if weights is None else weights, "weights", shape, LARGEST_WEIGHT
        )
        if self.classes is not None and not len(self.classes) == len(set(self.classes)) == shape[1]:
            raise InputError(f"classes must be {shape[1]} different labels, one for each column of targets")

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, bag: int) -> NDArray:
        """One bag's instances."""
        bag = range(len(self))[bag]
        return self.instances[self.members[self.offsets[bag] : self.offsets[bag + 1]]]

    def __repr__(self) -> str:
        return f"<Bags: {len(self)} over {len(self.instances)} instances, {self.priors.sum()} unlabelled>"
