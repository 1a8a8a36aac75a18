"""An expression gives the server's answers in a real database, however that is set up."""

import contextlib
import datetime as dt
import functools

import pytest

from tests.server import rows_of
from tests.service.exchange.databases import DATABASES, literal
from tests.service.exchange.test_export import (
    CARDS,
    NAMES,
    RESPELT,
    TREES,
    exported,
    of_each_level,
    trained,
)

OWN = [(each, each) for each in DATABASES]
EVERY = [*OWN, ("duckdb", "standard"), ("postgresql", "standard")]
ELSEWHERE = {
    "sqlite": [],
    "duckdb": ["SET TimeZone = 'America/Chicago'"],
    "postgresql": ["SET TIME ZONE 'America/Chicago'"],
    "mysql": ["SET time_zone = '-06:00'"],
}
ZONED = {"duckdb": "TIMESTAMPTZ", "postgresql": "TIMESTAMPTZ", "mysql": "TIMESTAMP(6) NULL"}
BLIND = {  # To case and, where the database can be, to accents.
    "sqlite": "TEXT COLLATE NOCASE",
    "duckdb": "TEXT COLLATE NOCASE.NOACCENT",
    "postgresql": "TEXT COLLATE blind",
    "mysql": "TEXT COLLATE utf8mb4_0900_ai_ci",
}
CREATE_BLIND = (
    "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
)


@pytest.fixture(scope="module")
def database():
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda engine: stack.enter_context(DATABASES[engine]()))


@pytest.fixture
def selected(database, engine, dialect):
    """The expression's value for each row, in a session far from UTC."""

    def select(api, rows, kinds, *settings, expression=None, **options):
        quote = "`" if engine == "mysql" else '"'
        names = [quote + name.replace(quote, 2 * quote) + quote for name in rows[0]]
        columns = ", ".join(map(" ".join, zip(names, kinds, strict=True)))
        cells = (", ".join(map(literal, [at, *row.values()])) for at, row in enumerate(rows))
        expression = expression or exported(api, "sql", **{"dialect": dialect} | options).decode()
        return database(engine)(
            *ELSEWHERE[engine],
            *settings,
            f"CREATE TEMPORARY TABLE cases (place INTEGER, {columns})",
            f"INSERT INTO cases VALUES ({'), ('.join(cells)})",
            f"SELECT ({expression}) FROM cases ORDER BY place",
        )

    return select


@pytest.fixture(scope="module", params=TREES)
def tree(server, request):
    return trained(server, f"sql {request.param}", TREES[request.param])


def timestamp(engine):
    return "DATETIME(6)" if engine == "mysql" else "TIMESTAMP"


@pytest.mark.parametrize(("engine", "dialect"), EVERY)
def test_sql_gives_the_same_answers(tree, engine, selected):
    api, made, rows, answer = tree
    kinds = ["DOUBLE PRECISION", "DOUBLE PRECISION", "TEXT", timestamp(engine), "TEXT", "BOOLEAN"]
    select = functools.partial(selected, api, rows, kinds)
    assert select(output="leaf") == answer["leaf_ids"]
    if made["classes"]:
        assert select() == answer["predictions"]
        shares = map(float, select(probability=made["classes"][1]))
        assert list(shares) == [second for _, second in answer["probabilities"]]
    else:
        assert list(map(float, select())) == answer["predictions"]


@pytest.fixture(scope="module", params=CARDS)
def card(server, request):
    return trained(server, f"sql card {request.param}", CARDS[request.param])


@pytest.mark.parametrize(("engine", "dialect"), EVERY)
def test_sql_gives_a_scorecards_very_scores_and_decisions(card, engine, selected):
    (api, made, rows, answer), count = card, 300
    kinds = ["DOUBLE PRECISION", "DOUBLE PRECISION", "TEXT", timestamp(engine), "TEXT", "BOOLEAN"]
    select = functools.partial(selected, api, rows[:count], kinds)
    assert select(output="score") == answer["scores"][:count]
    if made["classes"]:
        assert select() == answer["predictions"][:count]
        for place, label in enumerate(made["classes"]):
            wanted = [each[place] for each in answer["probabilities"][:count]]
            assert select(probability=label) == pytest.approx(wanted, rel=1e-14, abs=0)
    else:
        assert select() == pytest.approx(answer["predictions"][:count], rel=1e-14, abs=0)


def leaves_selected(api, dialect):
    """An expression that sums 1,000,000 and its id for each leaf whose condition holds."""
    terms = [
        f"CASE WHEN {rule['where']} THEN {10**6 + rule['leaf']} ELSE 0 END"
        for rule in api.get("rules", dialect=dialect)["rules"]
    ]
    return " + ".join(terms)


@pytest.mark.parametrize(("engine", "dialect"), EVERY)
def test_each_row_is_selected_by_its_own_leafs_condition_alone(tree, engine, dialect, selected):
    api, _, rows, answer = tree
    kinds = ["DOUBLE PRECISION", "DOUBLE PRECISION", "TEXT", timestamp(engine), "TEXT", "BOOLEAN"]
    # DuckDB would spend many seconds on what the rules share, which no user sums as this does.
    settings = ["SET disabled_optimizers = 'common_subexpressions'"] * (engine == "duckdb")
    found = selected(api, rows[:300], kinds, *settings, expression=leaves_selected(api, dialect))
    assert found == [10**6 + leaf for leaf in answer["leaf_ids"][:300]]


@pytest.mark.parametrize(("engine", "dialect"), [("sqlite", "sqlite")])
def test_no_condition_selects_a_cell_that_the_database_would_misread(api, dialect, selected):
    api.train(rows_of(x=[1, 2, 3, None], y="abcd"))
    rows, expression = rows_of(x=["2", "NA", "12 kg"]), leaves_selected(api, dialect)
    wanted = [10**6 + leaf for leaf in api.predict(rows[:2])["leaf_ids"]]
    assert selected(api, rows, ["TEXT"], expression=expression) == [*wanted, 0]


@pytest.mark.parametrize(("engine", "dialect"), EVERY)
def test_the_sessions_time_zone_changes_no_answer(api, engine, dialect, selected):
    """The moments span the hour that Chicago's clocks repeat, and some lie a microsecond apart."""
    steps = [{"hours": each} for each in range(-30, 30, 3)] + [{"minutes": 45}]
    steps += [{"microseconds": each} for each in (-2, -1, 1, 2, 600)]
    moments = [dt.datetime(2025, 11, 2, 6, 30) + dt.timedelta(**each) for each in steps]
    api.train(rows_of(x=[m.isoformat() for m in moments], y=[f"c{at}" for at in range(len(steps))]))
    east = dt.timezone(dt.timedelta(hours=5, minutes=30))
    plain = [m.isoformat(" ") for m in moments]
    zoned = [m.replace(tzinfo=dt.UTC).astimezone(east).isoformat() for m in moments]
    for kind, cells in [
        (timestamp(engine), plain),
        (ZONED.get(engine, "TEXT"), zoned),
        ("DATE", [each[:10] for each in plain]),
        ("TEXT", [*plain, *zoned, *(f"{m.isoformat()}Z" for m in moments)]),
    ]:
        rows = rows_of(x=[*cells, None])
        wanted = api.predict(rows)["predictions"]
        assert selected(api, rows, [kind]) == wanted, kind
        if dialect == "postgresql":
            for style in ("German", "Postgres", "SQL"):
                assert selected(api, rows, [kind], f"SET DateStyle = {style}") == wanted, style


@pytest.mark.parametrize(("engine", "dialect"), EVERY)
def test_a_columns_collation_changes_no_answer(api, engine, dialect, selected):
    of_each_level(api)
    cells = [*NAMES, *RESPELT, "rED elm", "Oak  ", None]
    if dialect == "standard":  # It trims only spaces.
        cells = [each and each.strip("\r\n") for each in cells]
    rows, settings = rows_of(x=cells), [CREATE_BLIND] * (engine == "postgresql")
    wanted = api.predict(rows)["predictions"]
    assert selected(api, rows, ["TEXT"]) == wanted
    found = selected(api, rows, [BLIND[engine]], *settings)
    if dialect == "standard":
        assert found[:3] == [None, None, wanted[2]]  # It cannot tell Oak from oak, and says so.
    else:
        assert found == wanted


@pytest.mark.parametrize(("engine", "dialect"), EVERY)
def test_levels_that_are_numbers_match_in_any_type_of_column(api, engine, selected):
    of_each_level(api, levels := [0, 1, 10, 100, 2.5])
    rows = rows_of(x=[*levels, 7, None])
    for kind in ("DECIMAL(9, 3)", "DOUBLE PRECISION", "TEXT"):
        cells = rows_of(x=[row["x"] if row["x"] is None else str(row["x"]) for row in rows])
        assert selected(api, cells, [kind]) == api.predict(rows)["predictions"], kind


@pytest.mark.parametrize(("engine", "dialect"), EVERY)
def test_numbers_held_as_text_and_nan_are_read_as_the_server_reads_them(
    api, engine, dialect, selected
):
    api.train(rows_of(x=[-5, 2, 9, 10, 100, None], y="abcdef"))
    if dialect != "standard":
        cells = ["-5", " 2", "9.0", "1e1", "100", "NaN", None]
        cells += ["", "NA"] * (engine in ("sqlite", "mysql"))
        assert selected(api, rows_of(x=cells), ["TEXT"]) == api.predictions(x=cells)
    if engine in ("duckdb", "postgresql"):
        assert selected(api, rows_of(x=["NaN", "100"]), ["DOUBLE PRECISION"]) == ["f", "e"]


@pytest.mark.parametrize(("engine", "dialect"), OWN)
def test_a_cell_that_the_database_would_misread_gives_null(api, engine, selected):
    api.train("x;y\n0,5;a\n1.500,5;b\n")
    cells = ["1.234", "1.5"] + ["1,5", "12 kg"] * (engine in ("sqlite", "mysql"))
    assert selected(api, rows_of(x=cells), ["TEXT"]) == [None, "a", None, None][: len(cells)]
    assert selected(api, rows_of(x=[1.234]), ["DOUBLE PRECISION"]) == ["a"]
    api.train(rows_of(x=["2025-03-04", "2025-04-03"], y="ab"))
    assert selected(api, rows_of(x=["03/04/25", "2025-04-03"]), ["TEXT"]) == [None, "b"]
    if engine == "sqlite":
        assert selected(api, rows_of(x=[1743638400]), ["INTEGER"]) == [None]


@pytest.mark.parametrize(("engine", "dialect"), [("mysql", "standard")])
def test_mysql_refuses_another_dialect(api, selected):
    api.train(rows_of(x=[1, 2], y="ab"))
    with pytest.raises(RuntimeError, match="export with dialect=mysql"):
        selected(api, rows_of(x=[2]), ["INTEGER"])
    with pytest.raises(RuntimeError, match="export with dialect=mysql"):
        selected(api, rows_of(x=[2]), ["INTEGER"], expression=leaves_selected(api, "standard"))
