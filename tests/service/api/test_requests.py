"""What a caller is told when a request is wrong, and the schema of what is right."""

import jsonschema
import pytest

from tests.server import PENGUINS, checked, rows_of

ROWS = rows_of(x=[1, 2, 5, 9], w=[1, 1, 1, 1], y="abab")


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ({"max_dept": 3}, "unknown_option", 'Did you mean "max_depth"?'),
        ({"max_depth": 0}, "invalid_option", "greater than or equal to 1"),
        ({"max_depth": True}, "invalid_option", "max_depth is true"),
        ({"criterion": "gain"}, "invalid_option", "'gini', 'entropy'"),
        ({"folds": 1}, "invalid_option", "at least 2"),
        ({"model": "../up"}, "invalid_option", "1 to 64 letters"),
        ({"model": "a\n"}, "invalid_option", "1 to 64 letters"),
        ({"target": "yy"}, "unknown_column", 'Did you mean "y"?'),
        ({"target": 7}, "unknown_column", "position 7"),
        ({"ignore": ["nothing"]}, "unknown_column", '"x", "w", "y"'),
        ({"features": ["y"]}, "conflicting_options", "both target and features"),
        ({"features": ["w"], "weight": "w"}, "conflicting_options", "both weight and features"),
        ({"task": "regression", "criterion": "gini"}, "conflicting_options", "criterion asks"),
        ({"task": "regression"}, "invalid_cell", "is not a number"),
        ({"cutoff": 0.1}, "invalid_option", '{"bad": 0.1}'),
        ({"cutoff": {"c": 0.1}}, "unknown_class", '"a", "b"'),
        ({"favourable": "high"}, "unknown_class", '"a", "b"'),
        ({"class_weight": {"c": 2}}, "unknown_class", "class_weight"),
        ({"max_bins": 32}, "conflicting_options", "splitter"),
        ({"splitter": "histogram", "max_bins": 256}, "invalid_option", "255"),
        ({"max_surrogates": 2}, "conflicting_options", "missing"),
        (
            {"splitter": "histogram", "criterion": "absolute_error"},
            "conflicting_options",
            "medians",
        ),
        ({"search": "lookahead"}, "conflicting_options", "max_depth or max_leaf_nodes"),
        (
            {"search": "lookahead", "max_depth": 2, "splitter": "histogram"},
            "conflicting_options",
            "exact",
        ),
        ({"shrinkage": "auto"}, "conflicting_options", "folds"),
        ({"loss": {"a": {"b": 2}}, "cutoff": {"a": 0.2}}, "conflicting_options", "Give one"),
        ({"loss": {"a": {"a": 2}}}, "invalid_option", "must cost 0"),
        ({"loss": {"a": {"b": 0}}}, "invalid_option", "needs a mistake"),
        ({"target": "x", "task": "regression", "loss": {}}, "conflicting_options", "two classes"),
        ({"monotonic": {"x": "increasing"}}, "conflicting_options", "favourable"),
        ({"target": "x", "monotonic": {"w": "increasing"}}, "conflicting_options", "two classes"),
        (
            {"target": "x", "task": "regression", "monotonic": {"y": "increasing"}},
            "conflicting_options",
            "ordered",
        ),
        ({"ordered": {"x": [1, 2]}}, "invalid_cell", "5 has no place"),
        ({"ordered": {"x": [1, "1"]}}, "invalid_option", "once"),
        ({"ordered": {"y": ["a", "b"]}}, "conflicting_options", "not a feature"),
        ({"target": ["y", "y"]}, "conflicting_options", "twice"),
        (
            {"target": ["y", "w"], "class_weight": "balanced"},
            "conflicting_options",
            "list of targets",
        ),
        ({"dataset": "0" * 64}, "conflicting_options", "one table"),
    ],
    ids=str,
)
def test_a_wrong_training_option_is_named_with_its_remedy(api, options, code, words):
    problem = api.train(ROWS, fails=code, **options)
    assert problem["status"] == 422
    assert words in problem["detail"]


@pytest.mark.parametrize(
    "options",
    [
        {"alpha": 0.1, "max_leaf_nodes": 2},
        {"alpha": 0.1, "rule": "one_se"},
        {"alpha": 0.1, "rows": ROWS},
        {"nodes": [0], "cost": "error"},
        {"rows": ROWS, "folds": 3},
        {"metric": "squared_error"},
        {"group": "y"},
    ],
    ids=str,
)
def test_a_pruning_option_that_would_be_ignored_is_refused(api, options):
    api.train(ROWS)
    assert api.prune(fails="conflicting_options", **options)["status"] == 422


def test_the_query_string_takes_the_same_options(api):
    query = {
        "target": 0,
        "features": ["island", "year", "sex"],
        "categorical": "year",
        "class_weight": '{"Adelie": 2}',
        "keep_data": "False",
        "description": "123",
        "ccp_alpha": "1e-3",
    }
    options = api.train(PENGUINS, **query)["options"]
    assert {name: options[name] for name in query} == {
        "target": "species",
        "features": ["island", "sex", "year"],
        "categorical": ["year"],
        "class_weight": {"Adelie": 2},
        "keep_data": False,
        "description": "123",
        "ccp_alpha": 0.001,
    }


def test_query_options_count_beside_a_json_body_unless_they_conflict(api):
    body = {"model": api.model, "target": "y", "rows": ROWS}
    assert checked(api.http.post("/train?max_depth=1&target=y", json=body))["depth"] == 1
    checked(api.http.post("/train?target=x", json=body), "conflicting_options")
    checked(api.http.post("/train?max_depth=1&max_depth=2", json=body), "invalid_option")
    assert checked(api.http.post(f"/prune?model={api.model}&nodes=0"))["leaves"] == 1
    assert '"cost"' in api.get("pruning", cots="error", fails="unknown_option")["detail"]


@pytest.mark.parametrize("route", ["/train", "/predict", "/explain"])
def test_a_body_of_the_wrong_shape_gets_an_example(api, route):
    assert "A body that works" in checked(api.http.post(route, json=ROWS), "invalid_body")["detail"]
    assert "A body that works" in checked(api.http.post(route, json={}), "invalid_option")["detail"]
    for headers in ({}, {"Content-Type": "application/x-www-form-urlencoded"}):
        response = api.http.post(route, content=PENGUINS, headers=headers)
        assert "Content-Type: text/csv" in checked(response, "unsupported_media_type")["detail"]


@pytest.mark.parametrize("rows", [{}, 3, [3], [{}, []], [None], [[1], [1, 2]], [[]], [{}]], ids=str)
def test_rows_of_any_wrong_shape_are_a_422(api, rows):
    api.train(ROWS)
    for route, options in [
        ("/train", {"target": "y"}),
        ("/prune", {}),
        ("/predict", {"version": 1}),
    ]:
        response = api.http.post(route, json={"model": api.model, "rows": rows} | options)
        assert response.status_code == 422, response.text


def test_what_does_not_exist_is_a_problem_too(api):
    api.train(ROWS)
    assert api.model in api.predict([], model=api.model + "x", fails="model_not_found")["detail"]
    for version in ("champion", "0", 2):
        assert api.predict([], version=version, fails="version_not_found")["status"] == 404
    api.post("/train", target="y", dataset="../models", fails="dataset_not_found")
    checked(api.http.get("/nothing"), "not_found")
    checked(api.http.get("/predict"), "method_not_allowed")


def test_the_openapi_examples_work_and_the_answers_fit_their_schemas(own_server):
    spec, ids = own_server.http.get("/openapi.json").json(), {}
    for schema in spec["components"]["schemas"].values():
        schema["additionalProperties"] = False
    operations = [(p, *pair) for p, methods in spec["paths"].items() for pair in methods.items()]
    operations.sort(key=lambda each: spec["tags"].index({"name": each[2]["tags"][0]}))
    assert len(operations) > 45

    def require_fit(value, content):
        jsonschema.validate(value, content["schema"] | {"components": spec["components"]})

    for path, method, operation in operations:
        given = [each for each in operation.get("parameters", []) if "example" in each]
        values = {each["name"]: each["example"] for each in given if each["in"] == "path"}
        url = path.format(**values, **ids.get(operation["operationId"], {}))
        query = {p["name"]: p["example"] for p in given if p["in"] == "query" and p["example"]}
        kind, body = next(iter(operation.get("requestBody", {}).get("content", {"": {}}).items()))
        examples = [each["value"] for each in body.get("examples", {}).values()]
        for example in examples or [body.get("example")]:
            if body:
                require_fit(example, body)
            sent = {"content" if kind == "text/plain" else "json": example}
            response = own_server.http.request(method, url, params=query, **sent)
        if operation["operationId"] == "cancel_job":
            checked(response, "job_ended")
            continue
        assert response.is_success, response.text
        described = operation["responses"][str(response.status_code)]
        if content := described.get("content", {}).get("application/json"):
            require_fit(response.json(), content)
        for link in described.get("links", {}).values():
            found = response.json()
            for key in link["parameters"]["id"].split("/")[1:]:
                found = found[int(key) if key.isdigit() else key]
            ids[link["operationId"]] = {"id": found}


def test_the_docs_page_needs_no_other_host(server):
    page = server.http.get("/docs").text
    assert "http" not in page
    assert server.http.get("/docs/assets/swagger-ui-bundle.js").is_success


def test_a_long_body_reads_the_same_wherever_its_rows_stand(api):
    def send(text):
        text = text.replace("ROWS", ", ".join(['{"x": 2}'] * 500)).replace("NAME", api.model)
        return api.http.post("/predict", content=text, headers={"Content-Type": "application/json"})

    api.train(rows_of(x=[1, 2], y="ab"))
    for text in ('{"model": "NAME", "rows": [ROWS]}', '{"rows":[ROWS], "model": "NAME"}'):
        assert checked(send(text))["predictions"] == ["b"] * 500
    checked(send('{"model": "NAME", "a": {"rows": [1]}, "rows": [ROWS]}'), "unknown_option")
    for tail in (', {"x": }]}', '], "a": [{}]}', ']} {"a": [{}]}'):
        checked(send('{"model": "NAME", "rows": [ROWS' + tail), "invalid_json")
