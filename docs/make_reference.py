"""Prints the reference page from the docstrings: `make reference`."""

import inspect
import re

import steadfit as sf
from steadfit.identification._models import BLOCKS

GROUPS = {
    "Identification": f"identify Fit Model {' '.join(BLOCKS)} Chain "
    "ARMA Disturbance compare Comparison",
    "Intervals": "IntervalRegressor EnvelopeRegressor",
    "Regression": "RankRegressor fit_curve Curve Noise Band FitWarning",
    "Searches": "DE GA Result Run differential_evolution",
    "Other": "wilcoxon_norm load",
}
#: Classes that calls return, and users do not build.
RESULTS = {"Fit", "Model", "Curve", "Noise", "Band", "FitWarning", "Result", "Run"}
RESULTS |= {"Disturbance", "Comparison"}


def call(name, function):
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def markdown(thing):
    """A docstring's sections as lists, and its examples as code."""
    paragraphs = []
    for paragraph in inspect.cleandoc(thing.__doc__).split("\n\n"):
        title, _, body = paragraph.partition("\n")
        if paragraph.startswith(">>>"):
            paragraph = f"```pycon\n{paragraph}\n```"
        elif re.fullmatch(r"[A-Z]\w+:", title):
            entries = [" ".join(entry.split()) for entry in re.split(r"\n(?= {4}\S)", body)]
            named = [re.sub(r"^([\w*, ]+): ", r"\n- `\1`: ", entry) for entry in entries]
            paragraph = f"**{title}** " + " ".join(named).replace(" \n", "\n")
        paragraphs.append(paragraph.replace("** \n", "**\n"))
    return "\n\n".join(paragraphs)


def members(kind):
    """Public methods and properties that are ours, but for those of a class with its own entry."""
    owners = [each for each in kind.__mro__ if each.__module__.startswith("steadfit")]
    found = {}
    for owner in reversed(owners[:1] if issubclass(kind, sf.Model) else owners):
        for name, member in vars(owner).items():
            is_code = inspect.isfunction(member) or isinstance(member, property)
            if is_code and member.__doc__ and not name.startswith("_"):
                found[name] = member
    return found


assert sorted(" ".join(GROUPS.values()).split()) == sf.__all__
print("# Reference\n\nGenerated from the docstrings by `make reference`.")
for group, names in GROUPS.items():
    print(f"\n## {group}")
    for name in names.split():
        thing = getattr(sf, name)
        usage = "" if name in RESULTS else f"`{call(name, thing)}`\n\n"
        print(f"\n### {name}\n\n{usage}{markdown(thing)}")
        for own, member in members(thing).items() if inspect.isclass(thing) else ():
            usage = own if isinstance(member, property) else call(own, member)
            print(f"\n#### `{name}.{usage}`\n\n{markdown(member)}")
