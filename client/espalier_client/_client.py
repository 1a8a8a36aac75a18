"""The client, with a method for each route."""

import os
import ssl
from collections.abc import Iterator, Mapping, Sequence
from typing import IO, TYPE_CHECKING, Any, Literal, Self, Unpack, cast
from urllib.parse import quote

import httpx

from espalier_client import _jobs
from espalier_client._answers import (
    Alias,
    Candidates,
    Dataset,
    Decision,
    Evaluation,
    Explanations,
    Inspection,
    Job,
    Json,
    Model,
    Models,
    Monitor,
    Outcomes,
    Predictions,
    Rules,
    Scorecard,
    State,
    Version,
)
from espalier_client._bodies import Table, body_of, file_body, plain_options, query_of
from espalier_client._errors import EspalierError, unexpected
from espalier_client._estimators import estimator_file
from espalier_client._options import (
    AliasOptions,
    DatasetOptions,
    DiagnoseOptions,
    Dialect,
    EditOptions,
    Edits,
    EvaluateOptions,
    ExplainOptions,
    ExportOptions,
    Format,
    ImportOptions,
    Inclusions,
    Label,
    MonitorOptions,
    OutcomeOptions,
    PredictOptions,
    Progress,
    PruneOptions,
    Reference,
    RegionOptions,
    ReviseOptions,
    SearchOptions,
    TrainOptions,
    WhatIfOptions,
)
from espalier_client._sender import Sender

if TYPE_CHECKING:
    from pandas import DataFrame

_PAGE = 1000
_MEDIA_TYPES = {"csv": "text/csv", "arrow": "application/vnd.apache.arrow.stream"}
_CONNECT_SECONDS = 10.0

Cost = Literal["impurity", "error"]


class Client:
    """A connection to a server, which threads may share. Options have the API's own names."""

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        key: str | None = None,
        timeout: float | None = 300,
        retries: int = 4,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        """Make a client. `timeout` bounds each silence of the server, in seconds, and not a job."""
        key = (key or "").strip()
        if not (key.isascii() and key.isprintable()):  # httpx's own error would quote it.
            raise EspalierError("invalid_option", "The key must be one line of ASCII.")
        address = _parse_url(url)
        http = httpx.Client(
            base_url=address,
            # Plain HTTP needs no certificates, and loading them takes a tenth of a second.
            verify=address.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(timeout, connect=min(timeout or 1e9, _CONNECT_SECONDS)),
            transport=transport,
        )
        self._sender = Sender(http, retries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._sender.http.close()

    def train(
        self,
        model: str,
        table: Table | None = None,
        *,
        target: str | int | Sequence[str | int],
        **options: Unpack[TrainOptions],
    ) -> Version:
        """Grow a tree or an ensemble, and publish it as the model's next version."""
        return cast(Version, self._run("/train", table, model=model, target=target, **options))

    def prune(
        self, model: str, table: Table | None = None, **options: Unpack[PruneOptions]
    ) -> Version:
        """Publish a smaller tree, chosen by cross-validation or else by a held-out table."""
        return cast(Version, self._run("/prune", table, model=model, **options))

    def revise(self, model: str, **options: Unpack[ReviseOptions]) -> Version:
        """Publish the same model under another policy. None clears a part of it."""
        return cast(Version, self._run("/revise", None, model=model, **options))

    def edit(
        self, model: str, table: Table | None = None, **options: Unpack[EditOptions]
    ) -> Version:
        """Publish a tree with these `edits`, refitted on the kept table or on the one given."""
        return cast(Version, self._run("/edit", table, model=model, **options))

    def candidates(
        self,
        model: str,
        version: Reference,
        node: int,
        *,
        feature: str | None = None,
        edits: Edits | None = None,
    ) -> Candidates:
        """Each feature's best split at a node: the version's, or that of its draft with `edits`."""
        asked = {"feature": feature, "edits": edits}
        query = query_of({name: each for name, each in asked.items() if each is not None})
        path = _version(model, version, "nodes", str(node), "candidates")
        return cast(Candidates, self._get(path, **query))

    def predict(
        self, model: str, table: Table | None = None, **options: Unpack[PredictOptions]
    ) -> Predictions:
        return cast(Predictions, self._score("/predict", table, model=model, **options))

    def predict_into(
        self,
        model: str,
        table: Table | None,
        file: IO[bytes],
        format: Literal["csv", "arrow"] = "csv",
        **options: Unpack[PredictOptions],
    ) -> list[str]:
        """Write the predictions over an open file as they come, and return the warnings' codes."""
        response = self._score_as(format, "/predict", table, {"model": model, **options}, file)
        return response.headers.get_list("espalier-warnings", split_commas=True)

    def explain(
        self, model: str, table: Table | None = None, **options: Unpack[ExplainOptions]
    ) -> Explanations:
        """Predict each row, with its path and rule, or an ensemble's contributions and trees."""
        return cast(Explanations, self._score("/explain", table, model=model, **options))

    def evaluate(
        self, model: str, table: Table | None = None, **options: Unpack[EvaluateOptions]
    ) -> Evaluation:
        """Score a version on a table or on recorded `decisions`, by group and `against` another."""
        return cast(Evaluation, self._run("/evaluate", table, model=model, **options))

    def diagnose(self, model: str, **options: Unpack[DiagnoseOptions]) -> Json:
        """Measure importance, and a tree's depth, stability and alternatives, on the kept table."""
        return self._run("/diagnose", None, model=model, **options)

    def outcomes(
        self, model: str, table: Table | None = None, **options: Unpack[OutcomeOptions]
    ) -> Outcomes:
        """Store what came of recorded decisions, each named by its id or by its subject."""
        return cast(Outcomes, self._run("/outcomes", table, model=model, **options))

    def monitor(self, model: str, **options: Unpack[MonitorOptions]) -> Monitor:
        """The recorded decisions of each period and version: drift, metrics and alerts."""
        return cast(Monitor, self._get(_path("models", model, "monitor"), **plain_options(options)))

    def models(self) -> Models:
        pages = list(self._pages("/models"))
        return Models(
            models=[each for page in pages for each in page["models"]],
            warnings=[each for page in pages for each in page["warnings"]],
        )

    def model(self, model: str) -> Model:
        """A model's aliases, and all its versions from the oldest."""
        pages = list(self._pages(_path("models", model)))
        versions = [each for page in pages for each in page["versions"]]
        name, aliases, serving = (pages[-1][each] for each in ("model", "aliases", "serving"))
        return Model(model=name, versions=versions, aliases=aliases, serving=serving)

    def version(self, model: str, version: Reference) -> Version:
        """Describe a version: a number, "latest" or an alias, here and in every method."""
        return cast(Version, self._get(_version(model, version)))

    def tree(
        self,
        model: str,
        version: Reference,
        *,
        alpha: float | None = None,
        cost: Cost | None = None,
    ) -> Json:
        """A tree's nodes, or those of its subtree at `alpha`."""
        return self._get(_version(model, version, "tree"), alpha=alpha, cost=cost)

    def rules(
        self,
        model: str,
        version: Reference,
        *,
        class_: Label | None = None,
        target: str | None = None,
        dialect: Dialect | None = None,
    ) -> Rules:
        """One rule for each leaf. With `class_`, they are ranked by that class's rate."""
        query = {"class": class_, "target": target, "dialect": dialect}
        return cast(Rules, self._get(_version(model, version, "rules"), **query))

    def scorecard(self, model: str, version: Reference) -> Scorecard:
        """A scorecard's base and terms. Exactly one line of each term holds for any row."""
        return cast(Scorecard, self._get(_version(model, version, "scorecard")))

    def pruning(self, model: str, version: Reference, *, cost: Cost | None = None) -> Json:
        """A tree's pruning path."""
        return self._get(_version(model, version, "pruning"), cost=cost)

    def cutoffs(
        self,
        model: str,
        version: Reference,
        *,
        class_: Label | None = None,
        recall: float | None = None,
        cutoff: float | None = None,
        score: float | None = None,
    ) -> Json:
        """What each probability cutoff would do, for a model of two classes."""
        query = {"class": class_, "recall": recall, "cutoff": cutoff, "score": score}
        return self._get(_version(model, version, "cutoffs"), **query)

    def what_if(self, model: str, **options: Unpack[WhatIfOptions]) -> Json:
        """Explain one `row` that is merely tried, by default a typical one. Nothing is recorded."""
        body = body_of(dict(model=model, **options))
        return cast(Json, self._sender.json("POST", "/what-if", body, is_repeatable=True))

    def regions(self, model: str, **options: Unpack[RegionOptions]) -> Json:
        """What a version predicts over the features `across` and `up`, with the rest at `row`."""
        body = body_of(dict(model=model, **options))
        return cast(Json, self._sender.json("POST", "/regions", body, is_repeatable=True))

    def diff(self, model: str, version: Reference, *, against: Reference | None = None) -> Json:
        """How a version differs from another."""
        return self._get(_version(model, version, "diff"), against=against)

    def report(self, model: str, version: Reference) -> str:
        """A version's report, as one self-contained page of HTML."""
        return self._sender.send("GET", _version(model, version, "report")).text

    def export(
        self, model: str, version: Reference, *, format: Format, **options: Unpack[ExportOptions]
    ) -> bytes:
        """A version as the bytes of a file. Python, SQL, DOT and SVG are UTF-8."""
        query = {"format": format, **plain_options(options)}
        query["class"] = query.pop("class_", None)
        return self._sender.send("GET", _version(model, version, "export"), query=query).content

    def import_model(self, model: str, source: Any, **options: Unpack[ImportOptions]) -> Version:
        """Publish a file, by its path or bytes, with its `format`; or a fitted model."""
        stated: dict[str, Any] = {"model": model, **options}
        if not isinstance(source, str | os.PathLike | bytes):
            source, stated = estimator_file(source, stated)
        key, progress = stated.pop("idempotency_key", None), stated.pop("progress", None)
        body = file_body(stated, source, "application/octet-stream")
        return cast(Version, _jobs.run(self._sender, "/import", body, key, progress))

    def delete_version(self, model: str, version: int) -> None:
        self._sender.send("DELETE", _version(model, version))

    def delete_model(self, model: str) -> None:
        """Delete every version, or none if any is in use."""
        self._sender.send("DELETE", _path("models", model))

    def alias(self, model: str, *, alias: str = "champion") -> Alias:
        return cast(Alias, self._get(_alias(model, alias)))

    def promote(
        self,
        model: str,
        version: Reference,
        *,
        alias: str = "champion",
        **options: Unpack[AliasOptions],
    ) -> Alias:
        """Point an alias at a version. `expected=None` means that it must not exist yet."""
        body = body_of({"version": version, **options})
        return cast(Alias, self._sender.json("PUT", _alias(model, alias), body))

    def rollback(
        self, model: str, *, alias: str = "champion", **options: Unpack[AliasOptions]
    ) -> Alias:
        """Undo an alias's last move."""
        path = _alias(model, alias, "rollback")
        return cast(Alias, self._sender.json("POST", path, body_of(options)))

    def delete_alias(self, model: str, *, alias: str, **options: Unpack[AliasOptions]) -> None:
        self._sender.send("DELETE", _alias(model, alias), body_of(options))

    def store_dataset(self, table: Table, **options: Unpack[DatasetOptions]) -> Dataset:
        """Store a table, which any method then takes as `dataset=`."""
        return cast(Dataset, self._run("/datasets", table, **options))

    def inspect(
        self,
        table: Table | None = None,
        *,
        target: str | int | Sequence[str | int] = (),
        **options: Unpack[TrainOptions],
    ) -> Inspection:
        """Say how `train` would read each column, and what it would warn of or refuse."""
        of_jobs = ("idempotency_key", "progress", "publish")
        asked = {name: value for name, value in options.items() if name not in of_jobs}
        body = body_of({"target": target, **asked}, table)
        return cast(Inspection, self._sender.json("POST", "/inspect", body, is_repeatable=True))

    def datasets(self) -> list[str]:
        return [each["dataset"] for page in self._pages("/datasets") for each in page["datasets"]]

    def dataset(self, dataset: str) -> Dataset:
        return cast(Dataset, self._get(_path("datasets", dataset)))

    def delete_dataset(self, dataset: str) -> None:
        self._sender.send("DELETE", _path("datasets", dataset))

    def jobs(self, *, state: State | None = None) -> Iterator[Job]:
        """Yield jobs, newest first. Pages are fetched as they are reached."""
        for page in self._pages("/jobs", state=state, limit=100):  # Each holds its whole result.
            yield from page["jobs"]

    def job(self, job: str) -> Job:
        return cast(Job, self._get(_path("jobs", job)))

    def wait(self, job: str, *, progress: Progress | None = None) -> Json:
        """Wait for a job begun elsewhere, and return its result. Ctrl-C leaves it running."""
        return cast(Json, _jobs.result_of(_jobs.follow(self._sender, self.job(job), progress)))

    def cancel(self, job: str) -> Job:
        return cast(Job, self._sender.json("DELETE", _path("jobs", job), is_repeatable=True))

    def decisions(self, **options: Unpack[SearchOptions]) -> Iterator[Decision]:
        """Recorded decisions, by default oldest first. Pages are fetched as they are reached."""
        after = None
        while True:
            body = body_of(dict(after=after, limit=_PAGE, **options))
            page = self._sender.json("POST", "/decisions/search", body, is_repeatable=True)
            yield from page["decisions"]
            if (after := page["next"]) is None:
                return

    def decision(self, decision: str, **options: Unpack[Inclusions]) -> Decision:
        """A decision as it was answered, with its `explanation` replayed."""
        return cast(Decision, self._get(_path("decisions", decision), **query_of(options)))

    def erase(
        self,
        subject: str | int | None = None,
        *,
        decision: str | None = None,
        model: str | None = None,
    ) -> Json:
        """Erase the rows and answers that were recorded about a subject, or of one decision."""
        body = body_of({"subject": subject, "decision": decision, "model": model})
        return cast(Json, self._sender.json("POST", "/decisions/erase", body))

    def predict_frame(
        self, model: str, table: Table | None = None, **options: Unpack[PredictOptions]
    ) -> "DataFrame":
        """Return `predict` as a DataFrame, on the table's index."""
        from espalier_client import _frames

        answer = self._score_as("arrow", "/predict", table, {"model": model, **options}, None)
        return _frames.announced(*_frames.scored_frame(answer.content, table))

    def explain_frame(
        self, model: str, table: Table | None = None, **options: Unpack[ExplainOptions]
    ) -> "DataFrame":
        """Return `explain` as a DataFrame, on the table's index."""
        from espalier_client import _frames

        if options.get("only") is not None:
            detail = "A frame has a row for each of the table's. In place of only, send those rows."
            raise EspalierError("invalid_option", detail)
        answer = self._score_as("arrow", "/explain", table, {"model": model, **options}, None)
        return _frames.announced(*_frames.scored_frame(answer.content, table))

    def rules_frame(
        self,
        model: str,
        version: Reference,
        *,
        class_: Label | None = None,
        target: str | None = None,
        dialect: Dialect | None = None,
    ) -> "DataFrame":
        """Return a tree's `rules`, or a scorecard's lines, as a DataFrame."""
        from espalier_client import _frames

        found = self.version(model, version)
        if found["kind"] == "scorecard" and (class_, target, dialect) == (None, None, None):
            card = self.scorecard(model, found["version"])
            return _frames.announced(_frames.card_frame(card), card)
        answer = self.rules(model, found["version"], class_=class_, target=target, dialect=dialect)
        return _frames.announced(_frames.rules_frame(answer), answer)

    def decisions_frame(self, **options: Unpack[SearchOptions]) -> "DataFrame":
        """Return all of `decisions` as a DataFrame, each with its row and its latest outcome."""
        from espalier_client import _frames

        return _frames.decisions_frame(self.decisions(**options))

    def monitor_frame(self, model: str, **options: Unpack[MonitorOptions]) -> "DataFrame":
        """Return `monitor` as a DataFrame, with a row for each period and version."""
        from espalier_client import _frames

        answer = self.monitor(model, **options)
        return _frames.announced(_frames.monitor_frame(answer), answer)

    def is_live(self) -> bool:
        return self._has_health("live")

    def is_ready(self) -> bool:
        return self._has_health("ready")

    def metrics(self) -> str:
        """The server's metrics, in Prometheus's text format."""
        return self._sender.send("GET", "/metrics").text

    def _has_health(self, state: str) -> bool:
        try:
            answer = Sender(self._sender.http, retries=0).json("GET", f"/health/{state}")
        except EspalierError:
            return False
        return bool(answer.get("status") == state)

    def _get(self, path: str, **query: Any) -> Json:
        return cast(Json, self._sender.json("GET", path, query=query))

    def _pages(self, path: str, **query: Any) -> Iterator[Mapping[str, Any]]:
        query = {"limit": _PAGE} | query
        yield (page := self._get(path, **query))
        while page["next"] is not None:
            yield (page := self._get(path, after=page["next"], **query))

    def _run(self, path: str, table: Table | None, /, **options: Any) -> Json:
        key, progress = options.pop("idempotency_key", None), options.pop("progress", None)
        return cast(Json, _jobs.run(self._sender, path, body_of(options, table), key, progress))

    def _score(self, path: str, table: Table | None, /, **options: Any) -> Any:
        # Always with a key, since a server may record every row whatever the request says.
        headers = _jobs.retry_header(options.pop("idempotency_key", None))
        body = body_of(options, table)
        return self._sender.json("POST", path, body, headers=headers, is_repeatable=True)

    def _score_as(
        self, format: str, path: str, table: Table | None, options: Json, into: IO[bytes] | None
    ) -> httpx.Response:
        headers = _jobs.retry_header(options.pop("idempotency_key", None))
        headers["Accept"], body = _MEDIA_TYPES[format], body_of(options, table)
        response = self._sender.send(
            "POST", path, body, headers=headers, is_repeatable=True, into=into
        )
        if "espalier-version" not in response.headers:
            raise unexpected(response)
        return response


def _parse_url(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise EspalierError("invalid_option", "Write the URL like http://127.0.0.1:8000.")
    return parsed


def _path(*parts: object) -> str:
    """Join escaped parts into a path. Dots are escaped too, or .. would lead to another route."""
    return "".join("/" + quote(str(part), safe="").replace(".", "%2E") for part in parts)


def _version(model: str, version: Reference, *rest: str) -> str:
    return _path("models", model, "versions", version, *rest)


def _alias(model: str, alias: str, *rest: str) -> str:
    return _path("models", model, "aliases", alias, *rest)
