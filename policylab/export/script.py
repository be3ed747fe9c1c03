"""The short Python script that reproduces a page's numbers.

Users' text enters a script only through ``repr``, so it can never become code.
"""

from collections.abc import Mapping
from dataclasses import MISSING, fields
from typing import Any, Literal

from policylab.analysis import EntropyOptions, OpeOptions, OtrOptions, Results, Source
from policylab.simulation.designs import get_design
from policylab.study.roles import Roles

Method = Literal["benefit", "entropy", "otr", "ope"]
LINE_LENGTH = 88


def python_script(results: Results, *methods: Method) -> str:
    """A script that reads the data, runs each of ``methods`` and prints each result."""
    analysis = results.analysis
    analysis.roles.require_named_models()
    policy = analysis.ope.policy
    rules = [name for name in methods if name != "ope"]
    parts = ["import policylab", f"{_data(analysis.source)}\n{_study(analysis.roles)}"]
    parts += [f"{_fit(results, name)}\nprint({name})" for name in rules]
    if "ope" in methods:
        if isinstance(policy, str) and policy not in rules:
            parts.append(_fit(results, policy))
        parts.append(f"{_evaluation(results)}\nprint(ope)")
    return "\n\n".join(parts) + "\n"


def _data(source: Source) -> str:
    if simulation := source.simulation:
        usual = vars(get_design(simulation.design).dials)
        dials = {
            name: set_to for name, set_to in vars(simulation.dials).items() if set_to != usual[name]
        }
        options = {"n": simulation.n, "seed": simulation.seed, **dials}
        return _call("frame = policylab.simulate", [repr(simulation.design), *_keywords(options)])
    if source.example:
        return f"frame = policylab.load_example({source.example!r})"
    return _call(
        "frame = policylab.read_table", [repr(source.label), *_keywords(read_options(source))]
    )


def read_options(source: Source) -> dict[str, Any]:
    """The keywords that a file was given to ``read_table`` with."""
    options = {"sheet": source.sheet, "decimal": source.decimal, "encoding": source.encoding}
    return {name: value for name, value in options.items() if value is not None}


def _study(roles: Roles) -> str:
    options = _changed(roles)
    stages = [_keywords(_changed(stage)) for stage in options.pop("stages")]
    outcome, *rest = _keywords(options)
    if len(stages) == 1:
        decisions = stages[0]
    else:
        calls = "".join(f"        {_call('policylab.Stage', each, 8)},\n" for each in stages)
        decisions = [f"stages=[\n{calls}    ]"]
    return _call("study = policylab.Study", ["frame", outcome, *decisions, *rest])


def _fit(results: Results, name: str) -> str:
    analysis = results.analysis
    if name == "benefit":
        keywords = _keywords({**_changed(analysis.benefit), "seed": analysis.seed})
        return _call("benefit = policylab.who_benefits", ["study", *keywords])
    options: EntropyOptions | OtrOptions = analysis.entropy if name == "entropy" else analysis.otr
    settings = {k: v for k, v in _changed(options).items() if k not in ("objective", "tau")}
    if name == "entropy":
        function = "entropy_learning"
    elif name == "mean" or results.otr_is_for_mean:
        function = "mean_otr"
    else:
        function, settings = "quantile_otr", {"tau": analysis.otr.tau, **settings}
    arguments = ["study", *_keywords({**settings, "seed": analysis.seed})]
    return _call(f"{name} = policylab.{function}", arguments)


def _evaluation(results: Results) -> str:
    options = results.analysis.ope
    settings = {"tau": options.tau, **_changed(options), "seed": results.analysis.seed}
    settings.pop("policy", None)
    return _call("ope = policylab.quantile_ope", ["study", _policy(options), *_keywords(settings)])


def _policy(options: OpeOptions) -> str:
    if isinstance(options.policy, str):
        return f"{options.policy}.rule"
    stated = [
        f"frame[{part.text!r}]" if part.kind == "column" else repr(part.text)
        for part in options.policy
    ]
    return stated[0] if len(stated) == 1 else f"[{', '.join(stated)}]"


def _changed(record: Any) -> dict[str, Any]:
    """The fields of a dataclass that are not at their defaults."""
    usual = {
        item.name: item.default if item.default_factory is MISSING else item.default_factory()
        for item in fields(record)
    }
    return {name: value for name in usual if (value := getattr(record, name)) != usual[name]}


def _keywords(options: Mapping[str, Any]) -> list[str]:
    return [f"{name}={_as_written(name, value)!r}" for name, value in options.items()]


def _as_written(name: str, value: Any) -> Any:
    """An option as a user would type it."""
    if not isinstance(value, tuple):
        return value
    if name in ("cost", "propensity"):
        return dict(value)
    if name == "arms":
        return [labels[0] if len(labels) == 1 else list(labels) for labels in value]
    return list(value)


def _call(start: str, arguments: list[str], indent: int = 0) -> str:
    line = f"{start}({', '.join(arguments)})"
    if indent + len(line) <= LINE_LENGTH and "\n" not in line:
        return line
    margin = " " * indent
    return f"{start}(\n" + "".join(f"{margin}    {each},\n" for each in arguments) + f"{margin})"
