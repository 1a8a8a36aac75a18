"""The remarks that head an exported file: where it came from, and what its numbers mean."""

from espalier.store.version import LoadedVersion
from espalier_engine.model.scorecard import Scorecard


def origin_of(version: LoadedVersion) -> str:
    """Name a version for a file's heading. It holds no text of a user's but the model's name."""
    trees, text = version.model.trees, f"Model {version.name}, version {version.number}"
    nodes = ", ".join(str(each) for tree in trees for each in tree.ids[tree.marks].tolist())
    return f"{text}: {version.facts.digest}" + f". Nodes set by hand: {nodes}" * bool(nodes)


def meaning_of(version: LoadedVersion, has_curves: bool = False) -> list[str]:
    """Say what a prediction is, if it is not of the target itself. No user's text is in it."""
    target = version.model.schema.targets[0]
    if target.exposure is not None:
        return ["It gives a rate for each unit of exposure. Multiply by exposure for a count."]
    if target.event is None:
        return []
    lacking = [] if has_curves else ["It has no survival curves. The python export has them."]
    return ["It gives a relative risk, where 1 is that of all the training rows.", *lacking]


def meaning_of_ticks(card: Scorecard) -> list[str]:
    """Say what the whole numbers in an export are, unless they are the card's own points."""
    if not (decimals := card.scaling.decimals):
        return []
    return [f"Points are counted in units of {10.0**-decimals:g}, so that they add up exactly."]
