"""The last step of an operation that makes a version: storing it, or only showing it."""

from typing import Any

from espalier.engine.tree import Tree
from espalier.service.operations.describe import nodes
from espalier.service.operations.inheritance import with_losses_named
from espalier.service.operations.progress import Progress
from espalier.service.options import Publishing
from espalier.service.problems import Problem
from espalier.service.store.store import Store
from espalier.service.store.version import Version


def publish(
    store: Store,
    options: Publishing,
    version: Version,
    grown: Tree | None,
    progress: Progress,
    table: bytes | None = None,
) -> Version | dict[str, Any]:
    version = with_losses_named(store, options, version)
    if options.publish:
        progress.commit(options.model)
        return store.publish(options.model, version, grown, progress.author, table)
    _, caller, may_audit = progress.author
    if (parent := version.facts["parent"]) and not may_audit:
        require_trainer(store.history(options.model).once_published(parent), caller)
    preview = version.described() | {"model": options.model, "version": None}
    return preview if version.model.combination else preview | {"nodes": nodes(version)}


def require_trainer(published: dict[str, Any], caller: str | None) -> None:
    """For a caller who may not audit."""
    if published.get("trainer") != caller:
        raise Problem(
            "forbidden",
            f"The key {caller} did not train version {published['version']}, so reading it needs "
            "the scope audit.",
        )
