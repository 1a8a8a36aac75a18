"""The console behind keys, a prefix and a gateway, in Chromium."""

import re

from playwright.sync_api import expect

from tests.programs import nginx
from tests.server import PENGUINS, Api, client


def test_it_asks_for_a_key_and_works_behind_a_prefix(console, tmp_path):
    def give(secret):
        console.field("Key").fill(secret)
        console.press("Continue")

    keys = {"keys": "reader:audit:reading,ops:admin:running"}
    with (
        console.app(tmp_path, prefix="/espalier", **keys) as server,
        client(server.url, "running") as admin,
    ):
        Api(admin, "birds").train(PENGUINS, target="species")
        console.refusals = {401, 403, 404}
        console.page.goto(f"{server.url}/espalier")
        give("wrong")
        expect(console("dialog")).to_contain_text("not accepted")
        give("reading")
        console.follow("birds")
        console.follow("Versions")
        console.press("Promote version 1")
        console.says("The key reader lacks the scope promote")
        console.press("Use another key")
        give("running")
        console.answer("Promote")
        console.says("Version 1 is now the champion")
        assert Api(admin, "birds").alias()["history"][0]["caller"] == "ops"
        console.page.goto(f"{server.url}/espalier#/models/nothing")
        expect(console(".problem")).to_contain_text("nothing")
        console.follow("Models")
        console.choose_file("birds.csv", PENGUINS)
        console.says("344 rows")
        console.press("Forget key")
        expect(console("dialog")).to_contain_text("needs a key")
        assert console.page.evaluate("sessionStorage.length") == 0
        inside = re.compile(rf"{server.url}/espalier\b(?!.*(reading|running))")
        assert all(map(inside.match, console.urls))


def test_it_works_behind_a_gateway_that_strips_a_prefix_unannounced(console, server, api):
    with console.served_by(nginx(server, server)) as url:
        console.page.goto(f"{url}/espalier/")
        console.choose_file("penguins.csv", PENGUINS)
        console.train(api.model, "species")
        expect(console(".node").first).to_contain_text("344 rows")
        assert all(each.startswith(f"{url}/espalier/") for each in console.urls)
