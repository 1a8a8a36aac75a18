import json
import subprocess

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.server import PENGUINS, ROOT, rows_of

MLSERVER = ROOT / ".venv" / "mlserver" / "bin" / "python"
PANDAS_CLIENT = """
import sys, urllib.request, pandas
from mlserver.codecs import PandasCodec
from mlserver.types import InferenceResponse

# The codec takes text only as objects, and with no gaps.
texts = dict.fromkeys(["species", "island", "sex"], object)
frame = pandas.read_csv(sys.stdin, dtype=texts).fillna({"sex": ""})
body = PandasCodec.encode_request(frame, use_bytes=False).model_dump_json()
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
answer = InferenceResponse.model_validate_json(opener.open(sys.argv[1], body.encode()).read())
print(PandasCodec.decode_response(answer).to_json(orient="values", double_precision=15))
"""


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(f"127.0.0.1:{server.port}") as opened:
        yield opened


def tensor(name, array, binary=True):
    made = triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
    return made.set_data_from_numpy(array, binary)


def test_tritons_client_reads_health_and_metadata(api, client):
    api.train(rows_of(x=[1, 2], c="pq", y="ab"))
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    assert [client.is_model_ready(api.model, each) for each in ("", "1", "2")] == [
        True,
        True,
        False,
    ]
    metadata = client.get_model_metadata(api.model)
    assert metadata["versions"] == ["1"]
    assert [tuple(each.values()) for each in metadata["inputs"] + metadata["outputs"]] == [
        ("x", "FP64", [-1]),
        ("c", "BYTES", [-1]),
        ("predictions", "BYTES", [-1]),
        ("probabilities", "FP64", [-1, 2]),
        ("leaf_ids", "INT32", [-1]),
    ]
    with pytest.raises(InferenceServerException, match=r"\[404\] There is no model"):
        client.get_model_metadata("nothing")


@pytest.mark.parametrize(
    ("binary", "compression"), [(True, None), (False, None), (True, "gzip"), (False, "deflate")]
)
def test_a_tensor_for_each_feature_scores_as_json_does(api, client, binary, compression):
    api.train(
        rows_of(x=[1, 2, 1, 2, None], c=["é", "é", "q", "q", "q"], y=["a", "b", "ç", "d", "e"])
    )
    expected = api.predict(rows_of(x=[1, 2, None, 7], c=["q", "é", "q", "new"]))
    inputs = [
        tensor("c", np.array([["q"], ["é"], ["q"], ["new"]], object), binary),
        tensor("x", np.array([1, 2, np.nan, 7], np.float32), binary),
    ]
    result = client.infer(
        api.model, inputs, request_id="r1", request_compression_algorithm=compression
    )
    assert [each.decode() for each in result.as_numpy("predictions")] == expected["predictions"]
    assert result.as_numpy("probabilities").tolist() == expected["probabilities"]
    assert json.loads(result.get_response()["parameters"]["warnings"]) == expected["warnings"]
    assert result.get_response()["id"] == "r1"
    wanted = [triton.InferRequestedOutput("leaf_ids", binary)]
    assert (
        client.infer(api.model, inputs, outputs=wanted).as_numpy("leaf_ids").tolist()
        == expected["leaf_ids"]
    )
    with pytest.raises(InferenceServerException, match=r"\[400\].*not seen in training"):
        client.infer(api.model, inputs, parameters={"strict": True})


@pytest.mark.parametrize("labels", [[3, 7], [False, True], [0.5, 1.5]], ids=str)
def test_one_matrix_takes_the_features_in_training_order(api, client, labels):
    api.train(rows_of(z=[1, 2], a=[5, 5], y=labels))
    inputs = [tensor("input-0", np.array([[2, 5], [1, 5]]))]
    predictions = client.infer(api.model, inputs, "1").as_numpy("predictions").tolist()
    assert json.dumps(predictions) == json.dumps(labels[::-1])
    with pytest.raises(InferenceServerException, match="numbered version"):
        client.infer(api.model, inputs)
    with pytest.raises(InferenceServerException, match='"z", "a"'):
        client.infer(api.model, [tensor("input-0", np.zeros((1, 3)))], "1")


def test_several_targets_give_a_column_each(api, client):
    api.train(rows_of(x=[1, 2], y="ab", z="qp"), target=["y", "z"])
    result = client.infer(api.model, [tensor("x", np.array([2.0]))])
    assert result.as_numpy("predictions").tolist() == [[b"b", b"p"]]


@pytest.mark.parametrize(
    ("change", "binary"),
    [
        ({"shape": [3]}, b""),
        ({"shape": [-2]}, b""),
        ({"shape": [2**40]}, b""),
        ({"datatype": "FP8"}, b""),
        ({"data": [1, "x"]}, b""),
        ({"data": [1, True]}, b""),
        ({"data": [[1, 2], []]}, b""),
        ({"data": [1, 10**30], "datatype": "INT64"}, b""),
        ({"data": None}, b""),
        ({"name": "misspelt"}, b""),
        ({}, b"left over"),
        ({"data": None, "parameters": {"binary_data_size": 16}}, bytes(15)),
        (
            {"data": None, "datatype": "BYTES", "parameters": {"binary_data_size": 8}},
            b"\0\0\0\0\xff\0\0\0",
        ),
    ],
    ids=str,
)
def test_a_bad_tensor_gets_the_protocols_own_error(api, change, binary):
    api.train(rows_of(x=[1, 2], y="ab"))
    head = json.dumps(
        {"inputs": [{"name": "x", "shape": [2], "datatype": "FP64", "data": [1, 2]} | change]}
    )
    headers = {"Inference-Header-Content-Length": str(len(head))}
    response = api.http.post(
        f"/v2/models/{api.model}/infer", content=head.encode() + binary, headers=headers
    )
    assert (response.status_code, list(response.json())) == (400, ["error"])


@pytest.mark.skipif(not MLSERVER.exists(), reason="needs scripts/install-mlserver")
def test_mlservers_pandas_codec_makes_the_round_trip(server, api):
    api.train(
        PENGUINS, target="species", features=["island", "sex", "body_mass_g"], missing_values="NA"
    )
    command = [MLSERVER, "-c", PANDAS_CLIENT, f"{server.url}/v2/models/{api.model}/infer"]
    done = subprocess.run(command, input=PENGUINS, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    predictions, probabilities = zip(*json.loads(done.stdout), strict=True)
    expected = api.predict(PENGUINS)
    assert list(predictions) == expected["predictions"]
    np.testing.assert_allclose(probabilities, expected["probabilities"])
