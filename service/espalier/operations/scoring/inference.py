"""The Open Inference Protocol's requests and answers, in terms of tables and versions."""

from typing import Any

import msgspec
import numpy as np
import orjson
from pydantic_core import from_json

from espalier.contract.limits import check_tensor_cells
from espalier.contract.options import ScoreOptions
from espalier.contract.problems import Problem, listed, shown
from espalier.operations.scoring.batches import Scoring
from espalier.operations.scoring.outputs import typed_labels
from espalier.operations.scoring.score import Routed, id_columns, positional_names
from espalier.store.version import LoadedVersion
from espalier.tables.cells.table import Names
from espalier.tables.formats.json_rows import invalid_json
from espalier.tables.formats.tensors import (
    JSON_CELLS,
    Tensor,
    datatype_of,
    read_tensors,
    tensor_bytes,
)
from espalier_engine.model.decision import Answers

_SHORT = 1 << 20

EXAMPLE = {
    "inputs": [
        {"name": "income", "shape": [1], "datatype": "FP64", "data": [85]},
        {"name": "home", "shape": [1], "datatype": "BYTES", "data": ["rent"]},
    ]
}


class Output(msgspec.Struct):
    name: str
    parameters: dict[str, Any] | None = None


class Inference(msgspec.Struct):
    inputs: list[Tensor]
    id: str | None = None
    parameters: dict[str, Any] | None = None
    outputs: list[Output] | None = None


def read_inference(text: bytes) -> Inference:
    if len(text) > _SHORT:  # Parsing makes an object of every value, and a larger one of a list.
        check_tensor_cells(text.count(b",") + 2 * (text.count(b"[") + text.count(b"{")))
    try:
        fields = from_json(text, allow_inf_nan=True)  # Triton's client writes a gap as NaN.
    except ValueError as error:
        raise invalid_json(error) from None
    try:
        request = msgspec.convert(fields, Inference)
        if not request.inputs:
            raise ValueError("There are no inputs")
    except ValueError as error:
        example = orjson.dumps(EXAMPLE).decode()
        raise Problem("invalid_body", f"{error}. A body that works: {example}") from None
    return request


def scoring_of(
    request: Inference,
    binary: memoryview,
    version: LoadedVersion,
    options: ScoreOptions,
) -> Scoring:
    """Begin to score the tensors, as one batch, since each output is a tensor too."""
    first, *others = request.inputs
    is_feature = Names(version.feature_names).match(first.name) is not None
    is_matrix = not others and len(first.shape) == 2 and (first.width > 1 or not is_feature)
    names = positional_names(version, options) if is_matrix else None
    table = read_tensors(request.inputs, binary, names)
    check_tensor_cells(len(table) * (version.bytes_per_row + 24 * len(options.times or ())) // 24)
    scoring = Scoring(version, options, lambda: iter([table]))
    scoring.rows_at_once = len(table)
    return scoring


def answer_to(request: Inference, routed: Routed) -> tuple[dict[str, Any], list[bytes]]:
    """Return the answer's JSON part, and the binary tensors that follow it."""
    version, asked = routed.version, request.parameters or {}
    arrays, outputs, binary = _outputs(version, routed.answers, routed.leaves), [], []
    arrays |= routed.forecast
    if "decisions" in routed.additions:
        arrays["decisions"] = np.array(routed.additions["decisions"], object)
    for name, cells in id_columns(routed, {*arrays}):  # A tensor has no null.
        is_text = cells.dtype == object
        arrays[name] = np.where(np.equal(cells, np.array(None)), "", cells) if is_text else cells
    for wanted in request.outputs or [Output(name) for name in arrays if name != "leaf_ids"]:
        if (array := arrays.pop(wanted.name, None)) is None:
            detail = f"{shown(wanted.name)} is not an output. Name each of {listed(arrays)} once."
            raise Problem("invalid_option", detail)
        if "classification" in (how := wanted.parameters or {}):
            raise Problem("invalid_option", "Leave out classification: predictions are labels.")
        parameters: dict[str, Any] = {"content_type": "str"} if array.dtype == object else {}
        if wanted.name == "probabilities":
            parameters["classes"] = orjson.dumps(version.facts.classes).decode()
        if wanted.name == "survival" and routed.run.timing:
            parameters["times"] = orjson.dumps(routed.run.timing["times"]).decode()
        if array.ndim == 2 and asked.get("content_type") == "pd" and not request.outputs:
            # A frame's column holds one cell for each row, and MLServer would misalign a matrix.
            array = np.array([orjson.dumps(row).decode() for row in array.tolist()], object)
            parameters["content_type"] = JSON_CELLS
        outputs.append(entry := _described(wanted.name, array) | {"parameters": parameters})
        if how.get("binary_data", asked.get("binary_data_output")):
            binary.append(tensor_bytes(array))
            parameters["binary_data_size"] = len(binary[-1])
        else:
            entry["data"] = array.ravel().tolist()
    answer: dict[str, Any] = {"model_name": version.name, "model_version": str(version.number)}
    answer |= {} if request.id is None else {"id": request.id}
    if routed.notices:  # The protocol's parameters are scalars.
        answer["parameters"] = {"warnings": orjson.dumps(routed.notices).decode()}
    return answer | {"outputs": outputs}, binary


def metadata_of(version: LoadedVersion, numbers: list[int]) -> dict[str, Any]:
    no_rows = np.empty((0, len(version.model.features)))
    inputs = []
    for feature in version.facts.features:
        datatype = "FP64" if feature["type"] == "number" else "BYTES"
        inputs.append({"name": feature["name"], "datatype": datatype, "shape": [-1]})
    outputs = [
        _described(name, array) | {"shape": [-1, *array.shape[1:]]}
        for name, array in _outputs(version, *version.model.answer(no_rows)[:2]).items()
    ]
    named = {"name": version.name, "versions": list(map(str, numbers)), "platform": "espalier"}
    return named | {"inputs": inputs, "outputs": outputs}


def _outputs(version: LoadedVersion, answers: Answers, leaves: np.ndarray) -> dict[str, np.ndarray]:
    model, schema = version.model, version.model.schema
    arrays = {"predictions": answers.value[leaves]}
    if schema.has_classes:
        labels = typed_labels([label for target in schema.targets for label in target.classes])
        starts = np.array([part.start for part in schema.outputs])
        predicted = labels[answers.decided[:, leaves].T + starts]
        arrays = {"predictions": predicted, "probabilities": arrays["predictions"]}
    if not schema.several:
        arrays["predictions"] = arrays["predictions"][:, 0]
    if answers.scores is not None:
        arrays["scores"] = answers.scores
    return arrays if (ids := model.leaf_ids(leaves)) is None else arrays | {"leaf_ids": ids}


def _described(name: str, array: np.ndarray) -> dict[str, Any]:
    return {"name": name, "datatype": datatype_of(array), "shape": array.shape}
