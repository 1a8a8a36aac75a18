"""What the compiled loop is given: a job that threads share, and a desk for each."""

from collections.abc import Callable
from dataclasses import dataclass

from espalier_engine.growth.node_statistics import Describer, Outcomes
from espalier_engine.growth.nodes import Node
from espalier_engine.growth.search.context import Scratch, Search
from espalier_engine.growth.search.surrogates import SurrogateScratch, SurrogateSearch
from espalier_engine.runtime.arrays import Indices, Ints
from espalier_engine.runtime.structs import Struct


@dataclass
class Rules(Struct):
    """When a node may be split."""

    max_depth: int
    max_nodes: int  # Under a leaf budget, and else 0.
    min_rows_to_split: int
    derives_sums: bool  # No search reads a large node's rows, so its sums may be a difference.
    is_preset: bool  # Throughout, so that any node may be split: even a pure one.
    least_gain: float = 0.0


@dataclass
class Desk(Struct):
    """One thread's queue of nodes and scratch space."""

    queue: Ints
    spare: Indices  # An entry for each row.
    scratch: Scratch
    surrogates: SurrogateScratch


@dataclass
class Job(Struct):
    """The state of one growing tree, which all its threads share."""

    rules: Rules
    search: Search
    outcomes: Outcomes
    moved_to: Indices  # First the side that a split sends each position to, then where it moved.
    describe: Describer
    # Is given the leader's desk, its own, a step, a node, and which part of how many to do.
    do_part: Callable[["Job", Desk, Desk, int, int, int, int], None]
    place_gaps: Callable[[SurrogateSearch, SurrogateScratch, Search, Node, Indices], None]
    surrogates: SurrogateSearch
    board: Ints  # Of `team.py`.
    team_size: int = 1
