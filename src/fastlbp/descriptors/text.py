"""Descriptors from text."""

import re
from functools import lru_cache
from typing import Any

from fastlbp.descriptors.base import KINDS, Descriptor, from_dict

PRESETS = {
    "lbpv-gm": "lbpv:24,3,u2",
    "mbp-pyramid": "mbp:riu2,pyramid=3",
    "lbph": "lbp:8,2,u2,grid=8x8",
    "mrelbp-clbp": "mrelbp+clbp:8,1+clbp:16,2+clbp:24,3",
    "lbp-top": "lbp:8,1,u2,top=1x1x1",
    "multiscale-colour": "multiscale+colour:8",
}
DEFAULT = "multiscale"

_WRAPPERS = {
    "grid": (),
    "pyramid": ("combine",),
    "channels": ("channel_axis",),
    "top": (),
}  # each with its own options
_PART = re.compile(
    r"(?:(?P<weight>[^*(:]+)\*)?(?:\((?P<inner>.+)\)|(?P<name>[\w-]+))(?::(?P<words>[^():]*))?"
)
_NUMBER = r"-?(?:\d+(?:\.\d*)?|\.\d+)(?:e-?\d+)?"
_LONGEST = 10_000
_MOST_BRACKETS = 20


def parse_descriptor(text: Descriptor | str | dict[str, Any]) -> Descriptor:
    """Make a descriptor from its text form.

    Parameters
    ----------
    text : str
        Parts joined by ``+``. A part is ``[weight*]name[:arguments]``, where the name is a descriptor's in
        lower case, a preset, or a sum in brackets. The arguments are its constructor's, by position or by
        name, and then any of ``grid=8x8``, ``pyramid=3``, ``channels=3`` and ``top=1x1x1``, which wrap it in
        the order of writing. A descriptor is returned as it is, and the result of `Descriptor.to_dict` is read too.

    Examples
    --------
    >>> parse_descriptor("lbpv:24,3,u2,keep_rows=11+0.5*lbp:8,2,u2,grid=8x8").size
    4055
    """
    if isinstance(text, Descriptor):
        return text
    if isinstance(text, dict):
        return from_dict(text)
    if not isinstance(text, str):
        raise TypeError(f"descriptor must be a descriptor or text such as 'lbp:8,1,riu2', got {text!r}")
    return _parse(text)


@lru_cache(maxsize=256)
def _parse(text: str) -> Descriptor:
    if len(text) > _LONGEST or text.count("(") > _MOST_BRACKETS:
        raise ValueError(
            f"a descriptor's text may have {_LONGEST:,} characters and {_MOST_BRACKETS} brackets at most"
        )
    try:
        return _sum(re.sub(r"\s*([^\w\s.-])\s*", r"\1", text.strip().lower()))
    except (TypeError, ValueError) as error:
        raise ValueError(f"cannot read the descriptor {text!r}: {error}") from None


def _sum(text: str) -> Descriptor:
    parts, start, depth = [], 0, 0
    for at, character in enumerate(text + "+"):
        depth += (character == "(") - (character == ")")
        if character == "+" and not depth:
            parts.append(_part(text[start:at]))
            start = at + 1
    if start <= len(text):
        raise ValueError("its brackets do not match")
    return sum(parts[1:], parts[0])


def _value(word: str) -> Any:
    if word in ("true", "false", "none"):
        return {"true": True, "false": False, "none": None}[word]
    if re.fullmatch(rf"{_NUMBER}(x{_NUMBER})+", word):
        return tuple(map(_value, word.split("x")))
    if re.fullmatch(_NUMBER, word):
        return int(word) if word.lstrip("-").isdigit() else float(word)
    return word


def _part(text: str) -> Descriptor:
    match = _PART.fullmatch(text)
    if not match and (colonless := re.fullmatch(r"([^:,]+),(.+)", text)):
        raise ValueError(f"a colon must come before the arguments, as in '{colonless[1]}:{colonless[2]}'")
    if not match:
        raise ValueError(f"{text!r} is not of the form [weight*]name[:arguments], such as 'lbp:8,1,riu2'")
    positional: list[Any] = []
    named: dict[str, Any] = {}
    wrappers: list[tuple[str, Any, dict[str, Any]]] = []
    for word in match["words"].split(",") if match["words"] else ():
        key, equals, value = word.rpartition("=")
        owner = next((options for kind, _, options in reversed(wrappers) if key in _WRAPPERS[kind]), named)
        if not equals:
            positional.append(_value(value))
        elif key in _WRAPPERS:
            wrappers.append((key, _value(value), {}))
        elif key in owner:
            raise ValueError(f"{key} is given twice")
        else:
            owner[key] = _value(value)

    plain = [kind for kind in KINDS if kind != "sum" and kind not in _WRAPPERS]
    if match["name"] in plain:
        descriptor = KINDS[match["name"]](*positional, **named)
    elif not (match["inner"] or match["name"] in PRESETS):
        raise ValueError(f"{match['name']!r} is not one of {', '.join([*plain, *PRESETS])}")
    elif positional or named:
        raise ValueError(f"a preset or a bracket takes only {', '.join(_WRAPPERS)}, got {match['words']!r}")
    else:
        descriptor = _sum(match["inner"] or PRESETS[match["name"]])
    for kind, value, options in wrappers:
        wrapper: Any = KINDS[kind]
        descriptor = wrapper(descriptor, value, **options)
    return float(match["weight"]) * descriptor if match["weight"] else descriptor
