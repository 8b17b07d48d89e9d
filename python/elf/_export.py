"""Turns a module into the graph of a model file, by way of torch.export."""

import json
import math
import operator
import warnings
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, fx, nn
from torch.export.graph_signature import InputKind, OutputKind

from elf import _structure
from elf._native import Error

_SIZE_OPERATORS = (operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod)

# A graph describes values, not memory: the runtime chooses strides, so no view may rely on them.
_RENAMED = {
    "aten.view.default": "aten.reshape.default",
    "aten._unsafe_view.default": "aten.reshape.default",
}
_PLACEMENT_ARGUMENTS = ("device", "layout", "memory_format", "pin_memory")


def export(
    module: nn.Module, inputs: tuple[Any, ...], batch_axes: Any
) -> tuple[str, dict[str, Tensor]]:
    """Returns the graph as JSON, and the weights that it names."""
    takes = _structure.number(inputs)
    axes = _structure.spread(takes, batch_axes)
    examples = list(map(_with_several_rows, _structure.leaves(takes, inputs), axes))
    batch = torch.export.Dim("batch")
    shapes = torch.export.ShapesCollection()
    for example, axis in zip(examples, axes, strict=True):
        if axis is not None:
            shapes[example] = {axis % example.dim(): batch}
    if all(axis is None for axis in axes):
        raise Error("at least one input must have a batch axis")
    with warnings.catch_warnings():
        # About torch's own internals.
        warnings.simplefilter("ignore", FutureWarning)
        warnings.filterwarnings("ignore", ".*_flat_weights")
        program = torch.export.export(
            module, _structure.fill(takes, examples), dynamic_shapes=shapes
        )
        program = program.run_decompositions({})  # Removes mutation, and nothing else.
    return _Translator(program).translate(takes)


def _with_several_rows(tensor: Tensor, axis: int | None) -> Tensor:
    """A batch of 0 or 1 would be taken for a constant."""
    if not isinstance(tensor, Tensor):
        raise Error(f"each example input must be a tensor, not {type(tensor).__name__}")
    tensor = tensor.detach().cpu()
    if axis is None:
        return tensor.clone()
    if not -tensor.dim() <= axis < tensor.dim() or tensor.shape[axis] == 0:
        raise Error(
            f"an example input of shape {list(tensor.shape)} has no row on its batch axis, {axis}"
        )
    return tensor.index_select(axis, torch.arange(3) % tensor.shape[axis])


def _dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


class _Translator:
    def __init__(self, program: torch.export.ExportedProgram) -> None:
        self.program = program
        self.references: dict[fx.Node, Any] = {}  # What stands for each node in an argument.
        self.operations: list[dict[str, Any]] = []
        self.weights: dict[str, Tensor] = {}
        self.batch: Any = None  # The symbol for the batch size.

    def translate(self, takes: Any) -> tuple[str, dict[str, Tensor]]:
        inputs = [
            described | ({"key": key} if key else {})
            for described, key in zip(self.read_placeholders(), _structure.keys(takes), strict=True)
        ]
        for node in self.program.graph.nodes:
            # An operation without a result is one of export's assertions.
            if node.op == "call_function" and node.users:
                self.references[node] = self.translate_call(node)
        returns = self.output_structure()
        results = self.program.graph.output_node().args[0]
        outputs = [
            {"key": key, "value": self.output_value(node)}
            for key, node in zip(_structure.keys(returns), results, strict=True)
        ]
        graph = {
            "inputs": inputs,
            "operations": self.operations,
            "outputs": outputs,
            "takes": takes,
            "returns": returns,
        }
        return json.dumps(graph, separators=(",", ":")), self.weights

    def read_placeholders(self) -> list[dict[str, Any]]:
        stored: Mapping[str, Any] = {**self.program.state_dict, **self.program.constants}
        nodes = self.program.graph.find_nodes(op="placeholder")
        inputs = []
        for node, spec in zip(nodes, self.program.graph_signature.input_specs, strict=True):
            if spec.kind == InputKind.USER_INPUT:
                for size in node.meta["val"].shape:
                    if isinstance(size, torch.SymInt) and not size.node.expr.is_number:
                        self.batch = size.node.expr
                inputs.append(self.describe(node.name, node.meta["val"]))
                self.references[node] = {"value": node.name}
            elif node.users:
                in_state = spec.kind == InputKind.PARAMETER or spec.persistent
                name = str(spec.target) if in_state else f"constant/{spec.target}"
                self.weights[name] = stored[str(spec.target)]
                self.references[node] = {"weight": name}
        return inputs

    def translate_call(self, node: fx.Node) -> Any:
        result = node.meta.get("val")
        target: Any = node.target
        if isinstance(result, torch.SymInt) and result.node.expr == self.batch:
            return {"batch": True}
        if target is operator.getitem:
            source, index = node.args
            return self.encode(source)[index]
        if target in _SIZE_OPERATORS:
            op = f"size.{target.__name__}"
            arguments = dict(zip("ab", node.args, strict=True))
        elif hasattr(target, "_schema"):
            op = _RENAMED.get(str(target), str(target))
            arguments = self.named_arguments(node, target._schema, op)
        else:
            raise Error(f"the model uses {target}, which a model file cannot hold")

        several = isinstance(result, list | tuple)
        results = (
            {f"{node.name}.{index}": item for index, item in enumerate(result or ())}
            if several
            else {node.name: result}
        )
        outputs = [self.describe(name, item) for name, item in results.items()]
        if op == "elf.l2_normalize.default":
            outputs[0]["shape"][0] = None  # New weights may have another number of blocks.
        if op == "aten.lstm.input" and len(outputs[1]["shape"]) > 3:
            raise Error(
                f"torch {torch.__version__} traces nn.LSTM with a wrong shape; use a newer torch, "
                "or nn.LSTMCell"
            )
        modules = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
        self.operations.append(
            {
                "op": op,
                "module": modules[-1] if modules else "",
                "arguments": {name: self.encode(value) for name, value in arguments.items()},
                "outputs": outputs,
            }
        )
        references = [{"value": name} for name in results]
        return references if several else references[0]

    def named_arguments(self, node: fx.Node, schema: Any, op: str) -> dict[str, Any]:
        names = [argument.name for argument in schema.arguments]
        if op == "aten.reshape.default":
            names = ["self", "shape"]
        defaults = {a.name: a.default_value for a in schema.arguments if a.has_default_value()}
        arguments = defaults | dict(zip(names, node.args, strict=False)) | dict(node.kwargs)
        if op.startswith("aten."):
            return {k: v for k, v in arguments.items() if k not in _PLACEMENT_ARGUMENTS}
        return arguments

    def encode(self, value: Any) -> Any:
        if isinstance(value, fx.Node):
            return self.references[value]
        if isinstance(value, list | tuple):
            return [self.encode(item) for item in value]
        if isinstance(value, torch.dtype):
            return {"dtype": _dtype_name(value)}
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, int | float | str):
            return value
        raise Error(f"the model passes {value!r} to an operator, which a model file cannot hold")

    def describe(self, name: str, value: Any) -> dict[str, Any]:
        if not isinstance(value, Tensor):
            return {"name": name}
        shape = [self.describe_size(size) for size in value.shape]
        return {"name": name, "dtype": _dtype_name(value.dtype), "shape": shape}

    def describe_size(self, size: int | torch.SymInt) -> int | str | dict[str, int] | None:
        if isinstance(size, int):
            return size
        if size.node.expr.is_number:
            return int(size)
        multiple = size.node.expr / self.batch
        if not multiple.is_Integer:
            return None
        return "batch" if multiple == 1 else {"batch": int(multiple)}

    def output_structure(self) -> Any:
        specs = self.program.graph_signature.output_specs
        for spec in specs:
            if spec.kind != OutputKind.USER_OUTPUT:
                raise Error(f"the model changes '{spec.target}' as it runs, so it cannot compile")
        # Rebuilding the result from indices shows its structure.
        result = self.program.call_spec.out_spec.unflatten(range(len(specs)))
        structure = _structure.number(result)
        if _structure.leaves(structure, result) != list(range(len(specs))):
            raise Error("the model must return tensors, alone or in tuples, lists and dicts")
        return structure

    def output_value(self, node: Any) -> str:
        reference = self.references[node] if isinstance(node, fx.Node) else {}
        if "value" not in reference:
            raise Error(f"the model's output {node} is not computed from its inputs")
        return str(reference["value"])
