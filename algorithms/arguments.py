"""The inputs that a method may name in its signature, and the rest, which are its parameters."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from fuzzsweep.algorithms.parameters import unknown

OPTIONAL = dict.fromkeys(("roi", "spacing", "patch_features"))  # a caller may leave these out
INPUTS = ("X", "image", "image_shape", "n_clusters", "random_state", "source", *OPTIONAL)
REQUIRED = inspect.Parameter.empty
_ALIASES = {"features": "X", "img": "image", "seed": "random_state"}
_ALIASES |= dict.fromkeys(("n_components", "num_clusters"), "n_clusters")


class Arguments:
    """A callable's signature, split into the inputs that we supply and its own parameters."""

    def __init__(self, function: Callable[..., Any], skip: int = 0) -> None:
        every = list(inspect.signature(function).parameters.values())[skip:]
        if any(each.kind is each.POSITIONAL_ONLY and each.default is REQUIRED for each in every):
            raise ValueError("Arguments are passed by name: remove the / from the signature.")
        self.open = any(each.kind is each.VAR_KEYWORD for each in every)
        self.defaults = {
            each.name: each.default
            for each in every
            if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
        }
        self.inputs = {name: name for name in self.defaults if name in INPUTS}
        for alias, name in _ALIASES.items():
            if alias in self.defaults and name not in self.inputs:
                self.inputs[alias] = name

    def given(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments to pass. Where a case has no region or no spacing, a default stands."""
        return {
            argument: inputs[name]
            for argument, name in self.inputs.items()
            if name not in OPTIONAL or inputs[name] is not None or self.requires(name)
        }

    def named(self, input_name: str) -> list[str]:
        """The arguments that stand for this input."""
        return [argument for argument, name in self.inputs.items() if name == input_name]

    def requires(self, *names: str) -> bool:
        return any(n in names and self.defaults[a] is REQUIRED for a, n in self.inputs.items())

    def check_names(self, params: Mapping[str, Any], supplied: Mapping[str, Any]) -> None:
        own = [name for name in self.defaults if name not in supplied]
        for name in params:
            if name not in self.defaults and not self.open:
                raise ValueError(unknown("parameter", name, own))
        for name in own:
            if self.defaults[name] is REQUIRED and name not in params:
                raise ValueError(f"The parameter {name!r} needs a value.")
