"""Results as Markdown tables."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from statistics import fmean, geometric_mean, median

from .contenders import (
    FLOOR,
    GLIBC,
    NO_LEARNING_NAME,
    PEER_NAMES,
    REPLAY_NAME,
    SHIM_NAME,
    TUNED_NAME,
)
from .process import Record
from .results import Results

Lines = list[list[str]]
Row = dict[str, float]  # by contender
Grid = dict[str, Row]  # by subject
Pick = Callable[[Iterable[float]], float]

KIB_PER_MIB = 1024
CREEP_PARTS = 10
PHASES = ("grow", "drop", "regrow", "turnover")  # of tools/growth.c
LEAST_DISTANCE_MIB = 10  # a share of less would be mostly noise
LEAST_HINDSIGHT = 0.1  # of settled RSS, for the same reason


@dataclass(frozen=True)
class Figure:
    key: str
    title: str
    unit: str
    scale: float
    decimals: int

    def cells(self, row: Row, names: list[str]) -> list[str]:
        return [f"{row[n] * self.scale:.{self.decimals}f}" if n in row else "-" for n in names]


def memory_figure(key: str, title: str) -> Figure:
    return Figure(key, title, "MiB", 1 / KIB_PER_MIB, 1)


PEAK = memory_figure("peak_kib", "Peak RSS")
SETTLED = memory_figure("settled_kib", "Settled RSS")
FAULTS = Figure("faults", "Page faults", "thousands", 1e-3, 1)
TUNING_RATIOS = {"Settled": SETTLED.key, "Mean": "mean_kib", "Peak": PEAK.key, "CPU": "cpu_s"}
SCOREBOARD = [
    memory_figure("first_settled_kib", "Settled RSS after the first burst"),
    SETTLED,
    memory_figure("mean_kib", "Mean RSS"),
    PEAK,
    Figure("cpu_s", "CPU", "s", 1, 2),
    FAULTS,
]
CHASE_TIMES = [
    Figure("build_s", "Time to build", "s", 1, 3),
    Figure("read_ns", "Time for a read", "ns", 1, 1),
]
CHASE_SIZES = [
    memory_figure("built_kib", "RSS"),
    memory_figure("built_huge_kib", "AnonHugePages"),
    SETTLED,
    memory_figure("settled_huge_kib", "Settled AnonHugePages"),
]


def markdown(lines: Lines) -> str:
    lines = [[cell.replace("|", "\\|") for cell in line] for line in lines]
    first, *rest = (max(3, *map(len, column)) for column in zip(*lines, strict=True))
    rule = ["-" * first, *("-" * (width - 1) + ":" for width in rest)]
    return "".join(
        f"| {' | '.join([label.ljust(first), *map(str.rjust, cells, rest)])} |\n"
        for label, *cells in [lines[0], rule, *lines[1:]]
    )


def grid_of(results: Results, key: str, pick: Pick, prefix: str = "") -> Grid:
    """One figure for each contender, in each subject that has the figure and the prefix."""
    grid = {
        subject.removeprefix(prefix): {
            name: pick(run[key] for run in runs) for name, runs in done.items() if key in runs[0]
        }
        for subject, done in sorted(results.runs.items())
        if subject.startswith(prefix)
    }
    return {subject: row for subject, row in grid.items() if row}


def ratio(rows: Iterable[Row], name: str, rivals: list[str], pick: Pick = geometric_mean) -> str:
    """`name` over the lowest of `rivals`. A mean with a row missing would mislead: it is `-`."""
    rows = list(rows)
    if not rivals or any(not row.get(n) for row in rows for n in [name, *rivals]):
        return "-"
    return f"{pick(row[name] / min(row[rival] for rival in rivals) for row in rows):.3f}"


def against_glibc(rows: Iterable[Row], names: list[str], pick: Pick = geometric_mean) -> list[str]:
    return [ratio(rows, name, [GLIBC.name], pick) for name in names]


def footer(grid: Grid, names: list[str]) -> Lines:
    rows = grid.values()
    others = {name: [n for n in names if n not in (name, FLOOR.name)] for name in names}
    return [
        ["geomean / glibc", *against_glibc(rows, names)],
        ["worst / glibc", *against_glibc(rows, names, max)],
        ["geomean / best other", *(ratio(rows, name, others[name]) for name in names)],
    ]


def figure_table(figure: Figure, grid: Grid, names: list[str]) -> Lines:
    body = [[subject, *figure.cells(row, names)] for subject, row in grid.items()]
    return [[f"{figure.title}, {figure.unit}", *names], *body, *footer(grid, names)]


def scoreboard_tables(results: Results, pick: Pick) -> Iterator[Lines]:
    """Each set of workloads has its own means, so that a new set leaves the old comparable."""
    names = results.contenders
    for group in sorted({subject.split("/")[0] for subject in results.runs}, reverse=True):
        grids = {figure: grid_of(results, figure.key, pick, f"{group}/") for figure in SCOREBOARD}
        grids = {figure: grid for figure, grid in grids.items() if grid}
        yield [
            [f"Set `{group}`, geomean / glibc", *names],
            *([f.title, *against_glibc(grid.values(), names)] for f, grid in grids.items()),
        ]
        for figure, grid in grids.items():
            yield figure_table(figure, grid, names)


def fastest_on_average(times: Grid, peers: list[str]) -> list[str]:
    """The peer with the lowest mean. If any run is missing there is no telling which that is."""
    if not peers or any(not row.get(peer) for row in times.values() for peer in peers):
        return []
    return [min(peers, key=lambda peer: geometric_mean(row[peer] for row in times.values()))]


def worst_pattern(times: Grid, name: str, rivals: list[str]) -> str:
    if rivals == [name] or ratio(times.values(), name, rivals) == "-":
        return "-"
    return max(times, key=lambda p: times[p][name] / min(times[p][rival] for rival in rivals))


def worst_lines(label: str, times: Grid, names: list[str], rivals: list[str]) -> Lines:
    return [
        [f"worst / {label}", *(ratio(times.values(), name, rivals, max) for name in names)],
        ["  which is", *(worst_pattern(times, name, rivals) for name in names)],
    ]


def speed_footer(times: Grid, names: list[str]) -> Lines:
    """Another build of the shim is no peer, so adding one changes nobody's figures."""
    rows = times.values()
    peers = [name for name in names if name in PEER_NAMES]
    fastest = fastest_on_average(times, peers)
    label = "geomean / fastest peer" + "".join(f" ({peer})" for peer in fastest)
    return [
        ["geomean / glibc", *against_glibc(rows, names)],
        [label, *(ratio(rows, name, fastest) for name in names)],
        *worst_lines("glibc", times, names, [GLIBC.name]),
        *worst_lines("fastest peer on it", times, names, peers),
    ]


def speed_tables(results: Results, pick: Pick) -> Iterator[Lines]:
    names = results.contenders
    times = grid_of(results, "wall_s", pick)
    body = [
        [pattern, f"{row[GLIBC.name]:.3f}", *against_glibc([row], names)]
        for pattern, row in times.items()
    ]
    means = [[label, "", *cells] for label, *cells in speed_footer(times, names)]
    yield [["Time / glibc", "glibc, s", *names], *body, *means]
    for figure in FAULTS, PEAK:
        if grid := grid_of(results, figure.key, median):
            yield figure_table(figure, grid, names)


def latency_tables(results: Results, pick: Pick) -> Iterator[Lines]:
    names = results.contenders
    [objects] = results.runs
    for key, title in ("tail_ns", "p99.99"), ("max_ns", "Maximum"):
        figure = Figure(key, title, "us", 1e-3, 2)
        lines = [[f"{title} of a call with {int(objects):,} objects, us", *names]]
        for phase in PHASES:
            row = grid_of(results, f"{phase}_{key}", pick)[objects]
            lines.append([phase, *figure.cells(row, names)])
        yield lines


def scaling_tables(results: Results, pick: Pick) -> Iterator[Lines]:
    names = results.contenders
    sizes = sorted(results.runs, key=int)
    time = Figure("mean_ns", "Time for a call", "ns", 1, 1)
    grids = {phase: grid_of(results, f"{phase}_{time.key}", pick) for phase in PHASES}
    lines = [[f"{time.title}, {time.unit}", *names]]
    for phase, grid in grids.items():
        lines += [[f"{phase}, {int(n):,} objects", *time.cells(grid[n], names)] for n in sizes]
    yield lines
    if len(sizes) == 2:
        few, many = sizes
        lines = [[f"Time with {int(many):,} objects / with {int(few):,}", *names]]
        for phase, grid in grids.items():
            lines.append([phase, *(quotient(grid[many], grid[few], name) for name in names)])
        yield lines


def quotient(above: Row, below: Row, name: str) -> str:
    return f"{above[name] / below[name]:.2f}" if name in above and below.get(name) else "-"


def chase_tables(results: Results, pick: Pick) -> Iterator[Lines]:
    names = results.contenders
    [objects] = results.runs
    lines = [[f"A heap of {int(objects):,} objects", *names]]
    for figure in CHASE_TIMES:
        row = grid_of(results, figure.key, pick)[objects]
        lines.append([f"{figure.title}, {figure.unit}", *figure.cells(row, names)])
        lines.append([f"{figure.title} / glibc", *against_glibc([row], names)])
    for figure in CHASE_SIZES:
        row = grid_of(results, figure.key, median)[objects]
        lines.append([f"{figure.title}, {figure.unit}", *figure.cells(row, names)])
    yield lines


def contention_cells(record: Record) -> list[str]:
    def rate(count: int) -> str:
        return f"{1000 * count / record['calls']:.2f}"

    line, lock = record.get("hottest_line"), record.get("hottest_static_lock")
    return [
        rate(record["locks"]),
        rate(record["shared_writes"]),
        rate(record["shared_writes"] - record["shared_stores"]),
        *([line["name"], rate(line["count"]), str(line["writers"])] if line else ["-"] * 3),
        *([lock["name"], rate(lock["count"])] if lock else ["-"] * 2),
    ]


def contention_tables(results: Results, _: Pick) -> Iterator[Lines]:
    hottest = ["Hottest line", "Writes", "Writers", "Hottest static lock", "Taken"]
    lines = [["Per 1,000 calls", "Locks", "Shared writes", "Updates", *hottest]]
    for pattern, done in results.runs.items():
        lines += [[pattern, *contention_cells(runs[0])] for runs in done.values()]
    yield lines


def startup_tables(results: Results, pick: Pick) -> Iterator[Lines]:
    names = results.contenders
    time, rss = Figure("wall_s", "Time", "us", 1e6, 0), Figure("exit_kib", "RSS", "KiB", 1, 0)
    [times] = grid_of(results, time.key, pick).values()
    [sizes] = grid_of(results, rss.key, median).values()
    extra = {name: size - sizes[GLIBC.name] for name, size in sizes.items()}
    yield [
        ["Starting /bin/true", *names],
        ["Time, us", *time.cells(times, names)],
        ["Time / glibc", *against_glibc([times], names)],
        ["RSS, KiB", *rss.cells(sizes, names)],
        ["RSS - glibc, KiB", *rss.cells(extra, names)],
    ]


def creep_tables(results: Results, pick: Pick) -> Iterator[Lines]:
    """Settled RSS over each tenth of the bursts. The JSON has every one."""
    names = results.contenders
    for subject, done in results.runs.items():
        series = {name: runs[0]["each_settled_kib"] for name, runs in done.items()}
        count = min(map(len, series.values()))
        step = -(-count // CREEP_PARTS)
        lines = [[f"Settled RSS of {subject}, MiB", *names]]
        for start in range(0, count, step):
            row = {name: pick(kib[start : start + step]) for name, kib in series.items()}
            label = f"bursts {start + 1} to {min(start + step, count)}"
            lines.append([label, *PEAK.cells(row, names)])
        yield lines


def share_removed(settled: Row, start: str = SHIM_NAME) -> float | None:
    """How much of the way from `start` to the floor the rules went, if that way is long enough."""
    if not {start, TUNED_NAME, FLOOR.name} <= settled.keys():
        return None
    distance = settled[start] - settled[FLOOR.name]
    if distance <= LEAST_DISTANCE_MIB * KIB_PER_MIB:
        return None
    return (settled[start] - settled[TUNED_NAME]) / distance


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def tuned_ratios(grids: list[Grid], subjects: list[str]) -> list[str]:
    """For each figure, the highest of tuned over auto among the subjects."""
    return [
        ratio((grid.get(subject, {}) for subject in subjects), TUNED_NAME, [SHIM_NAME], max)
        for grid in grids
    ]


def tuning_summary(label: str, settled: Grid, grids: list[Grid]) -> list[str]:
    shares = [share for row in settled.values() if (share := share_removed(row)) is not None]
    is_whole = all(SHIM_NAME in row and TUNED_NAME in row for row in settled.values())
    mean = fmean(shares) if shares and is_whole else None
    counted = f"{len(shares)} of {len(settled)}"
    return [label, percent(mean), counted, *tuned_ratios(grids, list(settled))]


def against_no_learning(settled: Grid) -> Lines:
    names = [NO_LEARNING_NAME, TUNED_NAME, FLOOR.name]
    lines = [["Settled RSS, MiB", *names, "Removed by learning and rules"]]
    for subject, row in settled.items():
        share = share_removed(row, NO_LEARNING_NAME)
        lines.append([subject, *SETTLED.cells(row, names), percent(share)])
    return lines


def tuning_tables(results: Results, pick: Pick) -> Iterator[Lines]:
    settled = grid_of(results, SETTLED.key, pick)
    rules = grid_of(results, "rules", max)
    for subject, row in settled.items():
        if rules.get(subject, {}).get(TUNED_NAME) == 0 and SHIM_NAME in row:
            row[TUNED_NAME] = row[SHIM_NAME]  # Noise must not count as a gain.
    grids = [grid_of(results, key, pick) for key in TUNING_RATIOS.values()]
    ratio_titles = [f"{title} / auto" for title in TUNING_RATIOS]
    lines = [["Settled RSS, MiB", "auto", "tuned", "floor", "Removed", *ratio_titles, "Rules"]]
    for subject, row in settled.items():
        sizes = SETTLED.cells(row, [SHIM_NAME, TUNED_NAME, FLOOR.name])
        ratios = tuned_ratios(grids, [subject])
        count = str(rules.get(subject, {}).get(TUNED_NAME, "-"))
        lines.append([subject, *sizes, percent(share_removed(row)), *ratios, count])
    yield lines
    if NO_LEARNING_NAME in results.contenders:
        yield against_no_learning(settled)

    far = f"Over {LEAST_DISTANCE_MIB} MiB from the floor"
    lines = [["Set", "Mean removed", far, *(f"Worst {title}" for title in ratio_titles)]]
    groups = sorted({subject.split("/")[0] for subject in settled}, reverse=True)
    for group in groups:
        members = {name: row for name, row in settled.items() if name.startswith(f"{group}/")}
        lines.append(tuning_summary(group, members, grids))
    if len(groups) > 1:
        lines.append(tuning_summary("all", settled, grids))
    yield lines


def hindsight_shares(settled: Row, gain_kib: float) -> tuple[float | None, float | None]:
    """Hindsight's gain as a share of settled RSS, and the part of that gain which auto has."""
    if not {NO_LEARNING_NAME, SHIM_NAME} <= settled.keys():
        return None, None
    share = gain_kib / settled[NO_LEARNING_NAME]
    learned = settled[NO_LEARNING_NAME] - settled[SHIM_NAME]
    return share, learned / gain_kib if share > LEAST_HINDSIGHT else None


def hindsight_tables(results: Results, pick: Pick) -> Iterator[Lines]:
    settled = grid_of(results, SETTLED.key, pick)
    titles = ["Learning off", "Learning on", "Hindsight gains", "Share", "auto has", "With rules"]
    lines, parts, is_whole = [["Settled RSS, MiB", *titles]], [], not results.failures
    for subject, gains in grid_of(results, "gain_kib", pick).items():
        row = settled.get(subject, {}) | gains
        share, part = hindsight_shares(row, gains[REPLAY_NAME])
        *sizes, ruled = SETTLED.cells(row, [NO_LEARNING_NAME, SHIM_NAME, REPLAY_NAME, TUNED_NAME])
        lines.append([subject, *sizes, percent(share), percent(part), ruled])
        parts += [] if part is None else [part]
    label = f"Mean of the {len(parts)} with a share over {LEAST_HINDSIGHT:.0%}"
    mean = fmean(parts) if parts and is_whole else None
    yield [*lines, [label, "", "", "", "", percent(mean), ""]]


def overhead_tables(results: Results, pick: Pick) -> Iterator[Lines]:
    """Both shares are of the program's own samples, which no setting changes."""
    base, *names = results.contenders
    shim, whole = grid_of(results, "shim_share", pick), grid_of(results, "all_share", pick)
    lines = [["Of all CPU time", f"In {base}", *(f"{name} adds" for name in names)]]
    for subject, row in shim.items():
        if base in row:
            shares = [row[base], *(row[n] - row[base] if n in row else None for n in names)]
            cells = ("-" if s is None else f"{s / whole[subject][base]:.1%}" for s in shares)
            lines.append([subject, *cells])
    yield lines


TABLES: dict[str, Callable[[Results, Pick], Iterator[Lines]]] = {
    "tune": tuning_tables,
    "hindsight": hindsight_tables,
    "speed": speed_tables,
    "latency": latency_tables,
    "scaling": scaling_tables,
    "chase": chase_tables,
    "contention": contention_tables,
    "overhead": overhead_tables,
    "startup": startup_tables,
    "scoreboard": scoreboard_tables,
    "creep": creep_tables,
}


def report(results: Results, best: bool) -> str:
    """The tables, then the machine, and every failure."""
    parts = []
    if results.runs:
        picks: dict[bool, Pick] = {True: min, False: median}
        tables = TABLES[results.command](results, picks[best])
        most = max(len(runs) for done in results.runs.values() for runs in done.values())
        method = f"{'Best' if best else 'Median'} of {most} runs" if most > 1 else "One run"
        parts = [*map(markdown, tables), f"{method} on {results.machine}.\n"]
    return "\n".join([*parts, *(f"FAILED: {failure}\n" for failure in results.failures)])
