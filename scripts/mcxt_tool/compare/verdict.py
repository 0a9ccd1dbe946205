"""What a comparison comes to, in words."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ..comparison import (
    BRIEF,
    CPU,
    FAULTS,
    MEAN,
    PEAK,
    SETTLED,
    SYSTEM,
    TIMES,
    UNSETTLED,
    Contender,
    Quantity,
    load_quantity,
)
from .figures import LEAST_SECONDS

# From here on "3.0 times the" is easier to take in than "200% more".
RATIO_TOLD_AS_TIMES = 3
# Every allocator's start-up takes a few faults of its own, which are no cost worth a sentence.
COST_WORTH_TELLING = 1.1
FAULTS_WORTH_TELLING = 1000
# Contenders with no clear winner among them are named if they need under this share of the memory.
LEAD_WORTH_TELLING = 0.9
# A run of this length has time for its samples many times over.
AMPLE_SECONDS = 0.5
IN_VERDICT = (PEAK, MEAN, SETTLED, CPU)


def verdict(contenders: Sequence[Contender], baseline: Contender) -> str:
    failures = [f"{each.name} {each.failure}" for each in contenders if each.failure]
    if failures:
        return f"Failed: {'; '.join(failures)}."
    return _outcome(_subject(contenders, baseline), baseline)


def remarks(contenders: Sequence[Contender], baseline: Contender) -> list[str]:
    subject = _subject(contenders, baseline)
    if not all(SETTLED.key in each.figures for each in (subject, baseline)):
        return []
    result = []
    if any(each.failure for each in contenders):
        result.append(_outcome(subject, baseline))
    result += _costs(subject, baseline)
    result += _load_figures(subject, baseline)
    result += _too_brief(subject, baseline)
    result += _unsettled(contenders, subject)
    result += _winner(contenders, subject, baseline)
    if min(len(subject.runs), len(baseline.runs)) == 1:
        result.append(
            "One run cannot tell a small difference from noise: --runs 3 shows the spread."
        )
    return result


def _subject(contenders: Sequence[Contender], baseline: Contender) -> Contender:
    """The shim as it comes, unless that is the baseline.  To pick the winner would flatter it."""
    stock, *others = contenders
    return next(each for each in [*others, stock] if each is not baseline)


def _outcome(subject: Contender, baseline: Contender) -> str:
    if not subject.runs or not baseline.runs:
        return "Too few runs had finished for a verdict."
    if PEAK.key not in subject.figures or PEAK.key not in baseline.figures:
        runs = [*subject.runs, *baseline.runs]
        if all(run.phases or run.wall_seconds >= AMPLE_SECONDS for run in runs):
            return "The command's memory could not be read from /proc."
    elif changes := _changes(subject, baseline, IN_VERDICT):
        return f"Against {baseline.name}, {subject.name} has {changes}."
    return "The command ends too soon for its memory to be measured."


def _costs(subject: Contender, baseline: Contender) -> Iterator[str]:
    """A page that was returned costs a fault, and the kernel's time, when it is needed again."""
    risen = []
    for quantity, least in ((FAULTS, FAULTS_WORTH_TELLING), (SYSTEM, LEAST_SECONDS)):
        own, base = subject.figures.get(quantity.key), baseline.figures.get(quantity.key)
        if not own or not base or own.is_same:
            continue
        if own.median >= max(base.median * COST_WORTH_TELLING, base.median + least):
            risen.append(quantity)
    if risen:
        yield f"{subject.name} costs {_changes(subject, baseline, risen)}."


def _load_figures(subject: Contender, baseline: Contender) -> Iterator[str]:
    if names := subject.runs[0].load_figures:
        changes = _changes(subject, baseline, map(load_quantity, names))
        yield f"Under {subject.name}, the load reports {changes}."


def _too_brief(subject: Contender, baseline: Contender) -> Iterator[str]:
    left_out = [
        quantity.name
        for quantity in IN_VERDICT
        if subject.figures[quantity.key].doubt == BRIEF and not _change(subject, baseline, quantity)
    ]
    if left_out:
        yield f"The runs are too brief to compare {_listed(left_out)}."


def _unsettled(contenders: Sequence[Contender], subject: Contender) -> Iterator[str]:
    restless = [
        each.name
        for each in contenders
        if each.figures and any(run.held_still is False for run in each.runs)
    ]
    if not restless:
        return
    is_left_out = subject.figures[SETTLED.key].doubt == UNSETTLED
    where = "" if len(restless) == len(contenders) else f" under {_listed(restless)}"
    yield (
        f"Memory did not hold still before the exit{where}, so the last samples may show only the "
        f"teardown: {'settled RSS is left out' if is_left_out else 'they get no ratio'}."
    )


def _winner(
    contenders: Sequence[Contender], subject: Contender, baseline: Contender
) -> Iterator[str]:
    """Whom the verdict would hide: by settled memory, or by the mean if not all have settled."""
    measured = [each for each in contenders if SETTLED.key in each.figures]
    for quantity in (SETTLED, MEAN):
        figures = {each.name: each.figures[quantity.key] for each in measured}
        if any(figure.doubt for figure in figures.values()):
            continue
        best, *others = ranked = sorted(figures, key=lambda name: figures[name].median)
        bar = figures[subject.name].low * LEAD_WORTH_TELLING
        better = [name for name in ranked if name != baseline.name and figures[name].high < bar]
        stands_out = all(figures[best].high < figures[name].low for name in others)
        if stands_out and best not in (subject.name, baseline.name):
            yield f"Of all the contenders, {best} has the least {quantity.name}."
        elif better:
            verb = "has" if len(better) == 1 else "have"
            yield f"{_listed(better)} {verb} less {quantity.name} than {subject.name}."
        return


def _changes(subject: Contender, baseline: Contender, quantities: Iterable[Quantity]) -> str:
    changes = (_change(subject, baseline, quantity) for quantity in quantities)
    return _listed([change for change in changes if change])


def _change(subject: Contender, baseline: Contender, quantity: Quantity) -> str | None:
    """None if the samples support no statement."""
    figure, base = subject.figures[quantity.key], baseline.figures[quantity.key]
    if figure.doubt:
        # A time that is too short to divide by may still be plainly shorter than the other.
        if quantity not in TIMES or abs(figure.median - base.median) < LEAST_SECONDS:
            return None
        own, other = quantity.digits(figure.median), quantity.digits(base.median)
        return f"{own} s of {quantity.name} (against {other} s)"
    if figure.is_same or figure.median == base.median:
        return f"the same {quantity.name}"
    if figure.ratio is None:
        return f"{figure.median:g} {quantity.name} (against 0)"
    return _ratio_in_words(figure.ratio, quantity.name)


def _ratio_in_words(ratio: float, name: str) -> str:
    if ratio >= RATIO_TOLD_AS_TIMES:
        return f"{ratio:.1f} times the {name}"
    percent = round((ratio - 1) * 100)
    if percent == 0:
        return f"the same {name}"
    if percent == -100 and ratio > 0:
        return f"over 99% less {name}"
    return f"{abs(percent)}% {'more' if percent > 0 else 'less'} {name}"


def _listed(phrases: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))
