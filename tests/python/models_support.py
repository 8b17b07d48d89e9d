import json

import safetensors
import safetensors.torch
import torch
from torch import nn

from elf.nn import EdgeBias

NORMS = nn.modules.batchnorm._BatchNorm | nn.LayerNorm | nn.GroupNorm | nn.RMSNorm | EdgeBias


def shaken(module):
    """Moves every norm and edge bias off its neutral start."""
    for layer in module.modules():
        if isinstance(layer, NORMS):
            for tensor in layer.state_dict().values():
                if tensor.is_floating_point():
                    tensor.uniform_(0.5, 1.5)
    return module.eval()


def assert_same(actual, expected):
    torch.testing.assert_close(
        actual, expected, rtol=1e-4, atol=1e-4, check_dtype=False, equal_nan=True
    )


def reasons(model):
    """By operation, why it is left to LibTorch."""
    return {o.name: o.reason for s in model.report().segments for o in s.operations if o.reason}


class Function(nn.Module):
    def __init__(self, function, **layers):
        super().__init__()
        self.function = function
        self.layers = nn.ModuleDict(layers)

    def forward(self, *inputs):
        return self.function(self.layers, *inputs)


def edited(source, target, edit):
    """A copy of a model file, after edit(graph, tensors)."""
    with safetensors.safe_open(source, "pt") as file:
        metadata = file.metadata()
    graph, tensors = json.loads(metadata["graph"]), safetensors.torch.load_file(source)
    edit(graph, tensors)
    safetensors.torch.save_file(tensors, target, metadata | {"graph": json.dumps(graph)})
    return target
