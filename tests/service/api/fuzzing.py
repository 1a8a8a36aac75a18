"""Seeded requests that are mostly valid, with odd values and pairings, to versions of all kinds."""

import contextlib
import csv
import io
import json
import random
import sqlite3

from espalier.contract.examples import MODEL_FILE
from tests.server import checked

NUMBERS = [0, 1, -1, 2, 0.5, 1e-300, 5e-324, 1e300, -1e300, 1.7e308, -0.0, 2**31, 2**63, 50, 100]
DATES = ["2024-03-01", "2025-01-01T10:00:00+14:00", "0001-01-01", "9999-12-31", "1969-12-31"]
DATES += ["2024-02-30", "9999-12-31T23:59:59-12:00", "0001-01-01T00:00:00+12:00", "03/04/25"]
TEXTS = ["", " ", "NA", "inf", "1,234", "12:30", "é\n'\"", "a\x00b", "=1+1", "x" * 300, "²", "5%"]
CELLS = [*NUMBERS, *DATES, *TEXTS, None, None, None, True, False, [], {"a": 1}, "rent", "bad"]
FEATURES = ["income", "age", "home", "grade", "opened", "insured"]
COLUMNS = [*FEATURES, "case", "sex", "w", "years", "claims", "days", "died", "y", "tier", "price"]
LABELS = ["bad", "good", "high", "low", "a", "c", "rent", "0", "1", "true", ""]
MEDIA = ["application/json", "text/plain", "text/csv", "application/vnd.apache.arrow.stream"]

_POINTS = {"points": {"score": 600, "odds": 50, "double": 20}, "favourable": "good"}
_CLAIMS = {"target": "claims", "exposure": "years"}
_SURVIVAL = {"target": "days", "task": "survival", "event": "died"}
KINDS = {
    "tree": {"max_depth": 3, "holdout": 0.25, "favourable": "good", "protected": ["sex"]},
    "pruned": {"time": "days", "cutoff": {"bad": 0.3}, "monotonic": {"age": "increasing"}}
    | {"favourable": "good", "steps": {"age": 5}},
    "surrogates": {"max_depth": 3, "missing": "surrogate", "steps": {"income": 10}, "weight": "w"},
    "three": {"target": "tier", "max_depth": 3, "class_weight": "balanced", "group": "sex"},
    "number": {"target": "price", "max_depth": 3, "criterion": "absolute_error", "holdout": 0.2},
    "labels": {"target": ["y", "tier"], "max_depth": 3, "holdout": 0.2},
    "numbers": {"target": ["price", "days"], "max_depth": 2},
    "stump": {"min_samples_leaf": 1000},
    "claims": _CLAIMS | {"max_depth": 2, "holdout": {"column": "opened", "from": "2024-10-01"}},
    "survival": _SURVIVAL | {"max_depth": 2, "holdout": {"column": "sex", "levels": ["f"]}},
    "card": {"kind": "scorecard", "max_splits": 6, "holdout": 0.2} | _POINTS,
    "odds": {"kind": "scorecard", "max_splits": 6, "folds": 0, "class_weight": {"bad": 3}},
    "sums": {"kind": "scorecard", "max_splits": 6, "target": "price", "favourable": "low"},
    "rates": {"kind": "scorecard", "max_splits": 4} | _CLAIMS,
    "forest": {"kind": "forest", "n_estimators": 3, "max_depth": 3, "target": "tier"},
    "boosting": {"kind": "boosting", "n_estimators": 3, "favourable": "good", "holdout": 0.2},
    "boosted-claims": {"kind": "boosting", "n_estimators": 3} | _CLAIMS,
    "unkept": {"max_depth": 2, "keep_data": False, "holdout": 0.2},
    "imported": {},
}
_TREES = [name for name, options in KINDS.items() if "kind" not in options]


def table(rows, draw):
    made = []
    for place in range(rows):
        income, age = draw.randint(20, 200), draw.randint(18, 80)
        home = draw.choice(["rent", "owner", "other", None])
        risk = 0.1 + 0.5 * (income < 90) + 0.3 * (home == "rent")
        cells = [None if draw.random() < 0.1 else income, age, home, draw.choice("abc")]
        cells += [f"2024-{draw.randint(1, 12):02}-{draw.randint(1, 28):02}", draw.random() < 0.5]
        cells += [f"c{place}", draw.choice("fmm"), draw.choice([0.5, 1, 2])]
        cells += [draw.randint(1, 10) / 10, int(draw.random() < risk) * draw.randint(1, 2)]
        cells += [int(draw.expovariate(risk) * 100) + 1, int(draw.random() < 0.7)]
        cells += ["bad" if draw.random() < risk else "good", "abc"[(age // 30 + (risk > 0.5)) % 3]]
        made.append(dict(zip(COLUMNS, [*cells, income * 3.5 + draw.gauss(0, 40)], strict=True)))
    return made


def stored(store):
    """Return the store's files, and the size of each table in the database but that of jobs."""
    files = {str(p) for p in store.rglob("*") if p.is_file() and "espalier.sqlite" not in p.name}
    with contextlib.closing(sqlite3.connect(store / "espalier.sqlite")) as database:
        names = ["decisions", "decision_retries", "erasures", "outcomes"]
        return files, [
            database.execute(f"select count(*) from espalier_{n}").fetchone() for n in names
        ]


def _in_query(value):
    return value if isinstance(value, str) else json.dumps(value)


class Fuzzer:
    """Each method named in `ROUTES` returns the arguments of one request about a model."""

    ROUTES = ("train", "inspect", "edit", "candidates", "what_if", "regions", "outcomes", "monitor")
    ROUTES += ("views", "rules", "evaluate", "score", "infer", "decisions", "derive", "delete")

    def __init__(self, http, seed):
        self.http, self.draw = http, random.Random(seed)
        self.rows, self.recorded = table(160, self.draw), {}
        self.pick, self.chance = self.draw.choice, lambda share: self.draw.random() < share

    def make(self, model):
        """Publish a kind's first version, and record some decisions and outcomes."""
        if model == "imported":
            query = {"model": model, "format": "lightgbm", "target": "y"}
            query["classes"] = ["bad", "good"]
            checked(self.http.post("/import", params=query, content=MODEL_FILE))
        else:
            checked(self.http.post("/train", json=self._training(model) | {"rows": self.rows}))
        body = {"model": model, "rows": self.rows[:40], "record": True, "subject": "case"}
        self.recorded[model] = checked(self.http.post("/predict", json=body))["decisions"]
        body = {"model": model, "rows": self.rows[:30], "subject": "case"}
        checked(self.http.post("/outcomes", json=body))

    def request(self, route):
        needs_tree = route in ("edit", "candidates", "rules") and self.chance(0.9)
        return getattr(self, route)(self.pick(_TREES if needs_tree else list(KINDS)))

    def train(self, model):
        options = self._training(model) | self._odd_training(model)
        options |= {"model": self.pick([model, "other"]), "publish": self.chance(0.7)}
        if options["model"] == model and options["target"] != self._training(model)["target"]:
            options["model"] = "other"
        return self._with_table("/train", options)

    def inspect(self, model):
        options = self._training(model) | self._odd_training(model)
        left_out = ("model", self.pick(["target", "features", None, None]))
        return self._with_table("/inspect", {n: v for n, v in options.items() if n not in left_out})

    def edit(self, model):
        options = self._version(model) | {"publish": self.chance(0.3), "edits": self._edits()}
        options |= self._some(0.2, folds=[0, 1, 2, 100], description=TEXTS)
        if self.chance(0.6):
            return self._json("/edit", options)
        return self._with_table(
            "/edit", options | self._some(0.3, holdout=self._holdouts(), edits=[[]])
        )

    def candidates(self, model):
        query = self._some(0.5, feature=[self._feature()], edits=[json.dumps(self._edits())])
        return self._get(f"{self._path(model)}/nodes/{self._node()}/candidates", query)

    def what_if(self, model):
        return self._json(
            "/what-if", self._tried(model) | self._inclusions(model) | self._times(model)
        )

    def regions(self, model):
        return self._json(
            "/regions", self._tried(model) | {"across": self._feature(), "up": self._feature()}
        )

    def outcomes(self, model):
        rows, key = self._table(), {"subject": "case" if self.chance(0.9) else self.pick(COLUMNS)}
        if self.chance(0.5):
            ids = self.recorded[model if self.chance(0.9) else "tree"]
            key = {}
            for row, decision in zip(rows, ids * 4, strict=False):
                row["decision"] = self._mostly(decision, CELLS, 0.02)
            rows = rows[: self.pick([40, 40, 160])]
        return self._with_table("/outcomes", {"model": model} | key, rows)

    def monitor(self, model):
        query = self._span() | self._some(0.7, period=["day", "week", "month"])
        return self._get(f"/models/{model}/monitor", query)

    def views(self, model):
        cards = [name for name, options in KINDS.items() if options.get("kind") == "scorecard"]
        cutoffs = self._some(0.3, recall=NUMBERS[:7], cutoff=NUMBERS[:7], score=NUMBERS)
        export = {"format": self.pick(["python", "sql", "onnx", "dot", "svg", "espalier"])}
        export |= self._some(0.1, output=["score", "leaf"], **{"class": LABELS})
        return self.pick(
            [
                self._get(f"{self._path(self._mostly(self.pick(cards), [model]))}/scorecard"),
                self._get(
                    f"{self._path(model)}/cutoffs",
                    cutoffs | self._some(0.5, **{"class": LABELS[:3]}),
                ),
                self._get(f"{self._path(model)}/diff", self._some(0.7, against=[1, "latest"])),
                self._get(f"{self._path(model)}/export", export),
                self._get(f"{self._path(model)}/tree", self._some(0.5, alpha=NUMBERS)),
                self._get(self.pick(["/v2", ""]) + self._path(model)),
                self._get(self.pick(["/v2", ""]) + f"/models/{model}"),
            ]
        )

    def rules(self, model):
        query = self._some(0.9, **{"class": [self._label(model)]})
        query |= self._some(0.4, dialect=["sqlite", "mysql", "postgresql", "duckdb", "standard"])
        if isinstance(targets := KINDS[model].get("target"), list) or self.chance(0.05):
            query["target"] = self._mostly(self.pick(targets or "y"), COLUMNS)
        return self._get(f"{self._path(model)}/rules", query)

    def evaluate(self, model):
        options = self._version(model) | self._some(0.5, against=[1, "latest", "latest", 2])
        options |= {"repeats": 2} | self._some(0.1, metric=["brier", "deviance", "absolute_error"])
        if self.chance(0.6):
            options["by"] = self.pick(COLUMNS + FEATURES)
            points = [
                [self.pick(NUMBERS)],
                [30, 50],
                [50, 30],
                [self.pick(DATES)],
                [self.pick(TEXTS)],
            ]
            options |= self._some(0.5, bands=[2, 3, 100, *points])
            options |= self._some(0.2, reference=["rent", "f", True, 1, "", "a"])
        if self.chance(0.5):
            return self._with_table("/evaluate", options)
        source = self.pick([{"holdout": True}, {"decisions": self._span()}, {"decisions": {}}])
        return self._json("/evaluate", options | source)

    def score(self, model):
        options = self._version(model) | self._times(model)
        options |= self._some(0.3, id=["case", self.pick(COLUMNS), self.draw.choices(COLUMNS, k=2)])
        options |= self._some(0.2, numbered=[True], record=[True], absent=["missing", "zero"])
        options |= self._some(0.1, subject=COLUMNS, strict=[True, ["unexpected_missing"]])
        if (path := self.pick(["/predict", "/explain", "/explain"])) == "/explain":
            options |= self._inclusions(model) | self._some(
                0.15, only=[[0], ["c1", "c0"], [-1], [2**63], [1, 1]]
            )
        request = self._with_table(path, options, self._table()[: self.pick([1, 3, 25])])
        request["headers"]["Accept"] = self.pick(MEDIA)
        return request

    def infer(self, model):
        rows, inputs = self._table()[: self.pick([0, 1, 1, 3, 25])], []
        for name in self.pick([FEATURES, COLUMNS]):
            kind = {str: "BYTES", bool: "BOOL"}.get(
                type(self.rows[0][name] or (name != "home" or "")), "FP64"
            )
            kind = {"income": "FP64", "claims": "INT64", "died": "INT8"}.get(name, kind)
            shapes = [
                [len(rows), 1],
                [1, len(rows)],
                [],
                [-1],
                [0, 2**40],
                [2**62, 4],
                [len(rows), 0],
            ]
            inputs.append({"name": name, "data": [row.get(name) for row in rows]})
            inputs[-1]["datatype"] = self._mostly(
                kind, ["FP16", "FP32", "UINT8", "BYTES", "BOOL"], 0.02
            )
            inputs[-1]["shape"] = self._mostly([len(rows)], shapes, 0.02)
        if self.chance(0.2):
            data = [
                [self.pick(NUMBERS) for _ in range(1 if model == "imported" else 6)] for _ in rows
            ]
            inputs = [
                {
                    "name": "x",
                    "datatype": "FP64",
                    "shape": [len(rows), len(data[0]) if data else 6],
                    "data": data,
                }
            ]
        asked = self._some(
            0.2, record=[True], id=COLUMNS, binary_data_output=CELLS, content_type=["pd"]
        )
        asked |= self._times(model) | self._some(0.05, subject=COLUMNS, times=CELLS, strict=CELLS)
        names = [
            "predictions",
            "probabilities",
            "scores",
            "leaf_ids",
            "expected",
            "survival",
            "decisions",
        ]
        outputs = [{"name": self.pick(names), "parameters": self._some(0.4, binary_data=CELLS)}]
        body = {"inputs": inputs, "parameters": asked} | self._some(
            0.3, outputs=[outputs, []], id=TEXTS
        )
        return self._json(f"/v2{self.pick([self._path(model), f'/models/{model}'])}/infer", body)

    def decisions(self, model):
        found = self.http.post(
            "/decisions/search", json={"model": model, "order": "newest", "limit": 30}
        )
        decision = self.pick(checked(found)["decisions"])["id"]
        if self.chance(0.1):
            return self._json(
                "/decisions/erase",
                self.pick([{"decision": decision}, {"subject": self.pick(CELLS)}]),
            )
        if self.chance(0.7):
            asked = self._inclusions(model).items()
            return self._get(f"/decisions/{decision}", {n: _in_query(v) for n, v in asked})
        options = (
            {"model": model, "limit": 5}
            | self._span()
            | self._some(0.3, order=["newest"], after=[decision], subject=CELLS)
        )
        return self._json("/decisions/search", options) | {"headers": {"Accept": self.pick(MEDIA)}}

    def derive(self, model):
        options = self._version(model) | {"publish": self.chance(0.4)}
        if self.chance(0.5):
            policy = self._some(
                0.3, favourable=[self._label(model), None], fixed=[[self._feature()], None]
            )
            policy |= self._some(
                0.3, cutoff=[{self._label(model): self.pick([0, 1, 0.3, 1e-300])}, None]
            )
            policy |= self._some(
                0.3, reason_codes=[{self._feature(): {"code": "R", "text": "é\n"}}]
            )
            return self._json("/revise", options | policy)
        how = [{}, {"alpha": self.pick(NUMBERS)}, {"max_leaf_nodes": 2}, {"nodes": [self._node()]}]
        options |= self.pick(how) | self._some(
            0.2, cost=["error"], metric=["deviance"], folds=[0, 2]
        )
        return (
            self._json("/prune", options)
            if self.chance(0.7)
            else self._with_table("/prune", options)
        )

    def delete(self, model):
        """The first version has decisions, so only its successors, and `other`, can go."""
        version = self._mostly(self.draw.randint(2, 6), [0, 1, "latest", 2**31])
        path = self.pick(
            [f"/models/{model}/versions/{version}"] * 3 + [f"/models/{model}", "/models/other"]
        )
        return {"method": "DELETE", "url": path}

    def _training(self, model):
        options = {"model": model, "target": "y", "features": FEATURES, "folds": 2}
        return options | {"ordered": {"grade": ["a", "b", "c"]}} | KINDS[model]

    def _odd_training(self, model):
        some, pick, kind = self._some, self.pick, KINDS[model].get("kind", "tree")
        number = self._mostly(pick(["income", "age"]), FEATURES)
        steps = {number: pick([1e-12, 1e12, 0.1, 7, 1 / 3])}
        options = some(0.25, holdout=self._holdouts(), steps=[steps], folds=[0, 3, 5])
        options |= some(0.06, time=["days", "price", "w"], group=["sex", "case", "tier"])
        options |= some(0.1, weight=["w", "w", "claims"], protected=[[pick(COLUMNS[5:])]])
        options |= some(0.06, min_samples_leaf=[1e-300, 0.99, 2**31 - 1], max_depth=[1, 2**31 - 1])
        options |= some(0.06, thresholds=["round"], keep_data=[False], absent=["zero"])
        options |= some(0.04, monotonic=[{number: "decreasing"}], categorical=[[pick(FEATURES)]])
        options |= some(0.03, class_weight=[{"bad": 1e9}, {"bad": 1e-9}], features=[["grade"]])
        options |= some(0.02, target=COLUMNS, exposure=COLUMNS, event=COLUMNS, kind=["scorecard"])
        if kind == "scorecard" or self.chance(0.03):
            options |= some(0.2, max_splits=[1, 40], max_bins=[2, 255])
        if model == "card" or self.chance(0.02):
            scale = {"score": pick([0, -1e6, 1e6]), "odds": pick([1e-6, 1, 1e6])}
            options |= some(0.7, points=[scale | {"double": pick([1, 20, 1e6])}])
        if kind == "tree":
            options |= some(0.1, shrinkage=[0, 1e12, "auto"], missing=["surrogate"], prune=[True])
            options |= some(0.06, splitter=["histogram"], search=["lookahead"])
        if model == "survival":
            options |= some(0.3, event=[{"column": "y", "levels": [pick(["bad", "rent", 1])]}])
        return options

    def _holdouts(self):
        column = self.pick(COLUMNS)
        own = self.pick(self.rows)[column]
        start, level = self._mostly(own, NUMBERS + DATES, 0.3), self._mostly(own, CELLS, 0.3)
        by_column = [{"column": column, "from": start}, {"column": column, "levels": [level]}]
        return [None, 0.3, 1e-300, 0.01, 0.99, *by_column * 3]

    def _edits(self):
        rounds = [[self._edit() for _ in range(self._mostly(1, [2, 3]))]]
        while self.chance(0.3):
            rounds.append([self._edit()])
        return rounds if len(rounds) > 1 else rounds[0]

    def _edit(self):
        if self.chance(0.3):
            growth = {"grow": self._some(0.6, max_depth=[1, 2, 2**31 - 1])}
            return {"node": self._node()} | self.pick([{"snip": True}, growth])
        own = self._mostly(self.pick(self.rows).get(feature := self._feature()), CELLS)
        cuts = [{"levels": [own]}] if feature in ("home", "insured") else [{"threshold": own}]
        cut = self._mostly(
            self.pick([{}, *cuts]), [{"threshold": None}, {"levels": []}, {"levels": ["a"]}]
        )
        split = {"feature": feature} | cut | self._some(0.25, missing=["left", "right"])
        below = self.pick(
            [{}, {}, {"below": "none"}, {"below": "grow"}, {"below": "grow", "max_depth": 1}]
        )
        return {"node": self._node(), "split": split} | below | self._some(0.1, note=TEXTS[1:])

    def _tried(self, model):
        row = {
            n: self._mostly(self.pick(self.rows)[n], CELLS, 0.08)
            for n in self.pick([FEATURES, COLUMNS])
            if self.chance(0.95)
        }
        return (
            self._version(model)
            | self._some(0.7, row=[row])
            | self._some(0.05, decimal=[","], date_order=["dmy"], last_year=[1100, 9999])
        )

    def _inclusions(self, model):
        include = [n for n in ("contributions", "reasons", "counterfactuals") if self.chance(0.4)]
        options, label = {"include": include}, self._label(model)
        if include:
            options |= self._some(0.8, favourable=[label])
        if label in ("high", "low") and include[-1:] not in ([], ["contributions"]):
            ends = [None, None, 0.8, 300, self.pick(NUMBERS)]
            options |= self._some(0.8, desired=[self.draw.choices(ends, k=2)])
        if "counterfactuals" in include:
            fixed = [FEATURES, [self._feature()]]
            options |= self._some(0.3, fixed=fixed, max_counterfactuals=[1, 20])
        return options

    def _times(self, model):
        times = [self.pick([0, 1, 50, 1e300, 5e-324]) for _ in range(self.pick([1, 3]))]
        return self._some(0.7 if model == "survival" else 0.02, times=[times])

    def _span(self):
        return self._some(0.25, since=[*DATES, "", "2024"], until=[*DATES, "2999-01-01"])

    def _table(self):
        """Draw rows, and spoil some cells or a whole column."""
        count = self._mostly(self.pick([60, 160]), [1, 2, 5, 20], 0.3)
        rows = (
            [dict(row) for row in self.rows[:count]]
            if self.chance(0.5)
            else table(count, self.draw)
        )
        for _ in range(self.pick([0, 0, 1, 1, 2])):
            name, share = self.pick(COLUMNS), self.pick([0.02, 0.02, 0.5, 0.95, 1])
            is_number = type(self.rows[0][name]) in (int, float)
            cell = self.pick(
                [
                    None,
                    rows[0].get(name),
                    self.pick(CELLS),
                    self.pick(NUMBERS if is_number else DATES),
                ]
            )
            is_dropped = self.chance(0.1)
            for row in rows:
                if self.chance(share):
                    row[name] = cell
                    if is_dropped:
                        del row[name]
        return rows

    def _with_table(self, path, options, rows=None):
        rows = self._table() if rows is None else rows
        if self.chance(0.75):
            return self._json(path, options | {"rows": rows})
        writer = csv.DictWriter(
            text := io.StringIO(), list({name: 0 for row in rows for name in row})
        )
        writer.writeheader()
        writer.writerows(rows)
        query = {n: _in_query(v) for n, v in options.items()}
        request = {"method": "POST", "url": path, "params": query, "content": text.getvalue()}
        return request | {"headers": {"Content-Type": "text/csv"}}

    def _json(self, path, body):
        return {"method": "POST", "url": path, "json": body, "headers": {}}

    def _get(self, path, query=None):
        return {
            "method": "GET",
            "url": path,
            "params": query,
            "headers": {"Accept": self.pick(MEDIA[:3])},
        }

    def _version(self, model):
        return {
            "model": model,
            "version": self._mostly(self.pick([1, "latest"]), [2, "champion", "²", "0", ""], 0.03),
        }

    def _path(self, model):
        return f"/models/{model}/versions/{self._version(model)['version'] or 0}"

    def _node(self):
        return self._mostly(self.pick([0, 0, 0, 0, 1, 1, 2, 2, 3, 6]), [9, 14, 2**31 - 1], 0.05)

    def _feature(self):
        return self._mostly(self.pick(FEATURES), [*COLUMNS, *TEXTS, "INCOME"], 0.05)

    def _label(self, model):
        own = {"y": ["bad", "good"], "tier": ["a", "c"]}.get(
            str(KINDS[model].get("target", "y")), ["high", "low", "bad"]
        )
        return self._mostly(self.pick(own), LABELS)

    def _mostly(self, usual, others, share=0.15):
        return self.pick(others) if self.chance(share) else usual

    def _some(self, share, **choices):
        return {name: self.pick(values) for name, values in choices.items() if self.chance(share)}
