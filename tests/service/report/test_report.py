from html.parser import HTMLParser

from tests.loans import loans
from tests.server import rows_of


class Page(HTMLParser):
    def __init__(self, api):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        response = api.http.get(f"/models/{api.model}/versions/latest/report")
        assert response.headers["content-type"].startswith("text/html"), response.text
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= dict(attributes).keys()

    def handle_data(self, data):
        self.text += data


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
        api.train(table, description=nasty, keep_data=keep_data)
        page = Page(api)
        assert ("script" in page.tags, nasty in page.text, "1337" in page.text.split()) == (
            False,
            True,
            False,
        )
        assert ("table is not kept" in page.text) != keep_data
