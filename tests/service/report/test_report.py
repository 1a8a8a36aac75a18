import re
from html import unescape
from html.parser import HTMLParser

import numpy as np
import pytest
from scipy import stats

from tests.loans import loans
from tests.server import PENGUINS, Api, App, client, rows_of

DATED = [
    row | {"on": f"2025-{1 + at // 100:02}-01", "age": 20 + at % 50}
    for at, row in enumerate(loans(900))
]
FROM_JULY = {"holdout": {"column": "on", "from": "2025-07-01"}}


class Page(HTMLParser):
    def __init__(self, api, version="latest"):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        response = api.http.get(f"/models/{api.model}/versions/{version}/report")
        assert response.headers["content-type"].startswith("text/html"), response.text
        self.html = response.text
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= dict(attributes).keys()

    def handle_data(self, data):
        self.text += data

    def section(self, title):
        """The words under a heading, with one space between any two cells."""
        start = self.html.index(f"<h2>{title}")
        part = self.html[start : self.html.find("<h2>", start + 1)]
        return " ".join(unescape(re.sub("<[^>]*>", " ", part)).split())


def ranged(value, interval, form=".3f"):
    return f"{value:{form}} {interval[0]:{form}} to {interval[1]:{form}}"


def wilson(flags):
    ends = stats.binomtest(sum(flags), len(flags)).proportion_ci(method="wilson")
    return ranged(np.mean(flags), ends, ".1%")


def test_the_report_is_whole_and_needs_nothing_else(api):
    api.train(loans(600), favourable="good")
    version = api.prune()
    api.promote(2, note="Passed review")
    page = Page(api)
    assert page.tags.count("svg") == 4
    assert page.attributes.isdisjoint({"src", "href"})
    facts = [version["digest"], version["dataset"], "Passed review", "Stability", "Cutoffs"]
    assert [each for each in facts + api.rules() if each not in page.text] == []
    assert f"{version['metrics']['validation']['auc']:.3f}" in page.text


def test_users_text_stays_text_and_a_table_need_not_be_kept(api):
    nasty = '</title></style><script>alert("x")</script>'
    for keep_data in (True, False):
        table = rows_of(**{nasty: [nasty, "b"] * 5, "y": [nasty, "{{ 7 * 191 }}"] * 5})
        table = [row | {f"{nasty}!": row["y"]} for row in table]
        roles = {"protected": [f"{nasty}!"], "holdout": 0.4, "favourable": nasty}
        api.train(table, description=nasty, keep_data=keep_data, **roles)
        api.promote(1)
        page = Page(api)
        assert ("script" in page.tags, nasty in page.text, "1337" in page.text.split()) == (
            False,
            True,
            False,
        )
        assert ("table is not kept" in page.text) != keep_data


def test_the_samples_stand_side_by_side_with_their_intervals(api):
    version = api.train(DATED, max_depth=2, folds=5, favourable="good", **FROM_JULY)
    page, scores = Page(api), version["metrics"]
    assert "600 2025-01-01 2025-06-01" in page.section("Samples")
    assert "300 2025-07-01 2025-09-01" in page.section("Samples")
    matrices = [np.array(scores[part]["confusion_matrix"]) for part in scores if part != "forward"]
    recalls = [wilson([1] * each[0, 0] + [0] * each[0, 1]) for each in matrices]
    assert len(recalls) == 3
    assert f"Recall of bad {' '.join(recalls)}" in page.section("Performance")
    scored = api.predict(DATED[600:])
    for leaf in set(scored["leaf_ids"]):
        rows = [row for row, at in zip(DATED[600:], scored["leaf_ids"], strict=True) if at == leaf]
        assert f"{len(rows)} {wilson([r['y'] == 'bad' for r in rows])}" in page.section("Rules")
        assert wilson([r["y"] == "bad" for r in rows]) in page.section("Calibration")
    assert "The probability of bad against" in page.section("Calibration")
    assert "What predicting bad" in page.section("Calibration")
    ranked = api.get("rules", **{"class": "bad"})["rules"]
    places = [page.section("Rules").index(each["rule"]) for each in ranked]
    assert places == sorted(places)


@pytest.mark.parametrize("options", [{"prune": True}, {"kind": "forest", "n_estimators": 20}])
def test_validation_is_repeated_for_its_intervals(api, options):
    api.post("/train", DATED, target="y", ignore=["on"], **options)
    assert re.search(r"AUC( [.\d]+ [.\d]+ to [.\d]+){2} KS", Page(api).section("Performance"))


def test_an_interval_is_never_put_beside_a_figure_from_other_folds(api):
    api.train(DATED, ignore=["on"], max_depth=4)
    for seed, count in ((None, 2), (7, 1)):
        api.prune(version=1, seed=seed, folds=3)
        assert re.search("AUC (.*?) KS", Page(api).section("Performance"))[1].count("to") == count


def test_protected_groups_are_compared_on_the_holdout(api):
    api.train(DATED, max_depth=2, favourable="good", protected=["region", "age"], **FROM_JULY)
    shown = Page(api).section("Outcomes by protected group")
    for by in ({"by": "region"}, {"by": "age", "bands": 4}):
        answer = api.post("/evaluate", DATED[600:], **by)
        for group in (each for each in answer["groups"] if each["group"] != answer["reference"]):
            share = ranged(group["predicted"][1], group["intervals"]["predicted"][1], ".1%")
            ratio = ranged(*group["ratios"]["predicted"]["good"].values(), ".2f")
            assert f"{group['group']} {group['rows']} {share} {ratio}" in shown
    api.train(DATED, max_depth=2, protected=["region"], ignore=["on"])
    assert "900 training rows" in Page(api).section("Outcomes by protected group")


def test_the_comparison_follows_the_champion_and_leaves_out_its_training_rows(api):
    def against(champion):
        api.promote(champion)
        return Page(api, 1).section("Against the champion")

    api.train(DATED, max_depth=3, **FROM_JULY)
    assert "no champion" in Page(api).section("Against the champion")
    assert "is the champion" in against(1)
    api.train(DATED, max_depth=1, **FROM_JULY)
    swap = api.post("/evaluate", DATED[600:], version=1, against=2)["comparison"]["swaps"][0]
    went_bad = wilson([DATED[600 + place]["y"] == "bad" for place in swap["places"]])
    shown = against(2)
    assert "the same 300 rows" in shown
    assert f"{swap['from']} {swap['to']} {swap['rows']} {swap['share']:.1%}" in shown
    assert went_bad in shown
    api.train(DATED[:800], max_depth=1, ignore=["on"])
    assert re.search("version 3, scored the same 100 rows.*Another 200 are left out", against(3))
    api.train(DATED, max_depth=1, ignore=["on"])
    assert "Version 4 was trained on all of version 1's holdout" in against(4)
    api.train([row | {"new": row["income"]} for row in DATED], features=["new"], max_depth=1)
    assert 'Version 5 needs "new"' in against(5)
    api.train(DATED[:700], features=["record"], max_depth=1)
    assert "too alike to recognise" in against(6)
    api.train(DATED, features=["record"], keep_data=False)
    assert "may have trained it" in against(7)
    api.promote(1)
    assert "rows of version 1's holdout" in Page(api, 3).section("Against the champion")


def test_a_trainers_report_tells_nothing_of_anothers_champion(tmp_path):
    with (
        App(tmp_path, keys="a:admin:secret-a,b:train:secret-b") as server,
        client(server.url, "secret-a") as first,
        client(server.url, "secret-b") as second,
    ):
        admin, trainer = Api(first, "loans"), Api(second, "loans")
        for depth, api in enumerate((admin, trainer), 1):
            api.train(DATED, max_depth=depth, **FROM_JULY)
        admin.promote(1)
        assert "Difference" in Page(admin, 2).section("Against the champion")
        assert Page(trainer, 2).section("Against the champion").endswith("the scope audit.")


def test_only_the_options_of_its_kind_are_shown(api):
    def shown(**options):
        api.train(DATED[:200], max_depth=2, **options)
        return set(Page(api).section("Options").split())

    own = {"search", "n_estimators", "learning_rate", "max_bins", "n_iter_no_change", "cutoff"}
    assert shown() & own == {"search", "cutoff"}
    assert shown(kind="boosting", n_estimators=2, target="ticket") & own == {
        *("n_estimators", "learning_rate", "max_bins")
    }


@pytest.mark.parametrize(
    "options",
    [
        {"target": "species", "weight": "year"},
        {"target": ["species", "sex"], "kind": "forest", "n_estimators": 3},
        {"target": ["body_mass_g", "year"], "task": "regression"},
        {"target": "body_mass_g", "group": "year", "favourable": "high"},
        {"target": "sex", "class_weight": "balanced", "time": "year"},
    ],
    ids=str,
)
def test_every_kind_of_model_has_every_section(api, options):
    roles = {"holdout": 0.3, "protected": "island", "missing_values": "NA", "folds": 2}
    for depth in (1, 2):
        api.train(PENGUINS, max_depth=depth, **roles, **options)
    api.promote(1)
    page = Page(api)
    assert "Difference" in page.section("Against the champion")
    assert "reference" in page.section("Outcomes by protected group")
    assert "Validator" in page.section("Sign-off")
    assert not re.search(r"\b(None|nan)\b", page.text)
