"""Exact agglomerative trees in linear memory. docs/how-it-works/trees.md describes the engine."""

from dendroflow.core.trees.build import Tree, build_tree, linkage
from dendroflow.core.trees.cuts import cut
from dendroflow.core.trees.run import Checkpoints, Progress

__all__ = ["Checkpoints", "Progress", "Tree", "build_tree", "cut", "linkage"]
