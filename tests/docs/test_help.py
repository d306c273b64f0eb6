"""help() explains every public call: it has a docstring, which names each parameter."""

import inspect
import re

import pytest

import dqlab
from dqlab.state.options import Options

MODULES = (dqlab, dqlab.datasets, dqlab.feeds, dqlab.pipelines, dqlab.pipelines.steps, dqlab.rules)
# The classes that users call. The others are results, whose constructors are not public.
CONSTRUCTED = {"DataQuality", "Suite", "Fixes", "Monitor", "Pipeline", "Feeds", "Catalogue"}


def public_objects():
    for module in MODULES:
        for name in getattr(module, "__all__", None) or dir(module):
            found = getattr(module, name)
            if name.startswith("_") or not getattr(found, "__module__", "").startswith("dqlab"):
                continue
            yield f"{module.__name__}.{name}".removeprefix("dqlab."), found
            # A step is a class that users only call.
            has_members = inspect.isclass(found) and module is not dqlab.pipelines.steps
            for member in dir(found) if has_members else ():
                own = getattr(found, member)
                function = getattr(own, "fget", None) or getattr(own, "func", own)
                is_ours = (getattr(function, "__module__", None) or "").startswith("dqlab")
                if not member.startswith("_") and is_ours and inspect.isroutine(function):
                    yield f"{name}.{member}", own


PUBLIC = dict(public_objects())


def parameters_of(found):
    is_result = inspect.isclass(found) and found.__name__[0].isupper() and found.__name__ not in CONSTRUCTED
    if is_result or not callable(found):
        return set()
    return inspect.signature(found).parameters.keys() - {"self"}


def lacks(found):
    doc = inspect.getdoc(found)
    if not doc:
        return ["a docstring"]
    section = re.search(r"(?ms)^Parameters\n-+\n(.*?)(?=^\w[\w ]*\n-+$|\Z)", doc)
    headings = re.findall(r"(?m)^\S[^:\n]*", section[1] if section else "")
    return sorted(parameters_of(found) - set(re.findall(r"\w+", " ".join(headings))))


def test_every_public_call_explains_its_parameters():
    assert len(PUBLIC) > 200
    found = {name: lacks(one) for name, one in PUBLIC.items()}
    assert {name: what for name, what in found.items() if what} == {}


def test_every_method_of_data_quality_has_an_example():
    methods = [
        one
        for _, one in inspect.getmembers(dqlab.DataQuality, inspect.isfunction)
        if one.__module__.startswith("dqlab.quality") and not one.__name__.startswith("_")
    ]
    assert len(methods) > 40
    assert [one.__name__ for one in methods if ">>> " not in one.__doc__] == []


def test_the_constructor_and_configure_name_every_option():
    _, *options = inspect.signature(dqlab.DataQuality).parameters.values()
    defaults = {option.name: option.default for option in options}
    assert Options().changed(defaults) == Options()
    assert defaults.items() <= dqlab.scan.__kwdefaults__.items()
    assert defaults.keys() == parameters_of(dqlab.DataQuality.configure) == Options().given().keys()


@pytest.mark.parametrize("call", [dqlab.DataQuality, dqlab.DataQuality().configure])
def test_a_misspelled_option_is_named_with_the_nearest(call):
    with pytest.raises(dqlab.Error, match=r"no option 'windw'\. Did you mean 'window'"):
        call(windw="1D")


def test_none_changes_an_option_and_leaving_it_out_does_not():
    options = dqlab.DataQuality(keep_rows=5, max_pairs=3).configure(keep_rows=None).options
    assert (options.keep_rows, options.max_pairs) == (None, 3)
