"""ESPALIER_TEST_EXAMPLES sets the number of requests to each route."""

import os

from tests.service.api.fuzzing import KINDS, Fuzzer, stored

EXAMPLES_EACH = int(os.environ.get("ESPALIER_TEST_EXAMPLES", "15"))


def test_an_odd_request_gets_no_500_and_stores_nothing_if_it_is_refused(own_server):
    fuzzer, answered = Fuzzer(own_server.http, seed=0), set()
    for model in KINDS:
        fuzzer.make(model)
    for route in Fuzzer.ROUTES * EXAMPLES_EACH:
        request, before = fuzzer.request(route), stored(own_server.store)
        response = own_server.http.request(**request)
        assert response.status_code < 500, (request, own_server.log()[-3000:])
        if response.is_success:
            answered.add(route)
        else:
            assert stored(own_server.store) == before, (request, response.text)
    assert answered >= {*Fuzzer.ROUTES} - {"delete"}  # So the requests do get past validation.
