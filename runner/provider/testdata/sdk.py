"""Checks the request on stdin against the types of an official SDK. Unknown keys are errors."""

import collections.abc
import importlib
import json
import sys
import types
import typing

import typing_extensions as te

REQUESTS = {
    "openai-chat": ("openai.types.chat.completion_create_params", "CompletionCreateParamsStreaming"),
    "openai-responses": ("openai.types.responses.response_create_params", "ResponseCreateParamsStreaming"),
    "anthropic": ("anthropic.types.message_create_params", "MessageCreateParamsStreaming"),
    "openrouter": ("openrouter.components.chatrequest", "ChatRequestTypedDict"),
}


def faults(value, want, path):
    """Returns the ways in which value is not of the type want."""
    origin, args = te.get_origin(want), te.get_args(want)
    if want in (object, typing.Any):
        return []
    if hasattr(origin or want, "__value__"):  # an alias, perhaps of one type variable
        target = (origin or want).__value__
        return faults(value, target[args] if args else target, path)
    if origin in (te.Required, te.NotRequired, te.Annotated):
        return faults(value, args[0], path)
    if origin in (typing.Union, types.UnionType):
        return min((faults(value, arg, path) for arg in args), key=len)
    if origin in (typing.Literal, te.Literal):
        return [] if value in args else [f"{path}: {value!r} is not one of {args}"]
    if te.is_typeddict(want) and isinstance(value, dict):
        hints = te.get_type_hints(want, include_extras=True)
        fields = {key.rstrip("_"): field for key, field in hints.items()}  # "format_" stands for "format"
        required = [key for key, field in fields.items() if te.get_origin(field) is te.Required
                    or key in want.__required_keys__ and te.get_origin(field) is not te.NotRequired]
        found = [f"{path}.{key} is missing" for key in required if key not in value]
        for key, item in value.items():
            found += faults(item, fields[key], f"{path}.{key}") if key in fields else [f"{path}.{key} is unknown"]
        return found
    if origin in (dict, collections.abc.Mapping) and isinstance(value, dict):
        return [fault for key, item in value.items() for fault in faults(item, args[1], f"{path}.{key}")]
    if origin in (list, collections.abc.Iterable, collections.abc.Sequence) and isinstance(value, list):
        return [fault for i, item in enumerate(value) for fault in faults(item, args[0], f"{path}[{i}]")]
    if want is type(value) or want is float and type(value) is int:
        return []
    return [f"{path}: {value!r} is not {want}"] * 100  # the worst fit among a union's types


module, name = REQUESTS[sys.argv[1]]
found = faults(json.load(sys.stdin), getattr(importlib.import_module(module), name), "request")
sys.exit("\n".join(dict.fromkeys(found)) or None)
