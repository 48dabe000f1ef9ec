"""Rooted trees with heights, many at once, and the characters that evolve on them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Linkage(NamedTuple):
    """Nodes 0 .. tips - 1 are the tips. Node tips + k joins `left[k]` and `right[k]`, both lower.

    The last axis runs over trees.
    """

    left: NDArray[np.integer]
    right: NDArray[np.integer]
    height: NDArray[np.floating]

    @classmethod
    def from_joins(cls, partner: NDArray, age: NDArray, height: NDArray) -> "Linkage":
        """From the arrays [tip, tree] of `kernels.gene_trees`, with every tip present."""
        tips, count = partner.shape
        tree, order = np.arange(count), np.argsort(age, axis=0, kind="stable")[:-1]
        top = np.repeat(np.arange(tips)[:, None], count, axis=1)
        left, right = np.empty((2, tips - 1, count), int)
        for step, tip in enumerate(order):
            stem = partner[tip, tree]
            left[step], right[step] = top[stem, tree], top[tip, tree]
            top[stem, tree] = tips + step
        joined = np.maximum.accumulate(np.take_along_axis(height, order, axis=0))
        return cls(left, right, np.vstack([np.zeros((tips, count), height.dtype), joined]))

    @property
    def tips(self) -> int:
        return len(self.left) + 1

    def part(self, trees: slice) -> "Linkage":
        return Linkage(self.left[:, trees], self.right[:, trees], self.height[:, trees])

    def lengths(self) -> NDArray[np.floating]:
        """The length of the branch above each node; infinite above the root."""
        above = np.full_like(self.height, np.inf)
        for children in (self.left, self.right):
            np.put_along_axis(above, children, self.height[self.tips :], axis=0)
        return above - self.height

    def dollo(self, sites: int, rate: float, rng: np.random.Generator) -> NDArray[np.bool_]:
        """[tip, character]: `sites` characters for each tree in turn, gained once and then lost.

        A character is first present at a node with the chance that it arose on the branch above
        and lasted to its end, so that every tip expects the same number.
        """
        kept = np.exp(-rate * np.repeat(self.lengths().astype(float), sites, axis=1))
        weights = np.cumsum(1 - kept, axis=0)
        origin = (weights < rng.random(kept.shape[1]) * weights[-1]).sum(axis=0)
        present = np.arange(len(kept))[:, None] == origin
        survives, character = rng.random(kept.shape) < kept, np.arange(kept.shape[1])
        for step in reversed(range(self.tips - 1)):
            for children in (self.left, self.right):
                child = np.repeat(children[step], sites)
                present[child, character] |= present[self.tips + step] & survives[child, character]
        return present[: self.tips]
