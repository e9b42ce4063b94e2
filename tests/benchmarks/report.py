"""The manual's tables and chart."""

import re

from tests.benchmarks import our_command
from tests.benchmarks.harness import US, Grid

MARKS = re.compile(r"(?s)(<!-- figures -->\n).*(<!-- end of figures -->)")


def figure(value, unit):
    if unit != "s":
        return f"{value:,.0f} {unit}"
    return f"{value * 1e6:.0f} µs" if value < 1e-3 else f"{value * 1e3:,.{int(value < 0.1)}f} ms"


def verdict(row):
    goals = [(f"{least:g}x {peer}", row.ratio(peer) >= least) for peer, least in row.targets.items()]
    goals += [(f"at most {figure(row.most, row.unit)}", row.figures[US] <= row.most)] if row.most else []
    return "; ".join(goal if met else f"**missed:** {goal}" for goal, met in goals)


def cells(row):
    peers = [
        f"{name} {figure(value, row.unit)} ({row.ratio(name):.2f}x)"
        for name, value in row.figures.items()
        if name != US
    ]
    return [row.work, figure(row.figures[US], row.unit), "; ".join(peers), verdict(row)]


def table(results):
    if isinstance(results[0], Grid):
        columns = list(dict.fromkeys(column for line in results[0].lines.values() for column in line))
        lines = [
            ["", *columns],
            *([name, *(line.get(c, "") for c in columns)] for name, line in results[0].lines.items()),
        ]
    else:
        lines = [["Work", US, "Peers (their figure over ours)", "Target"], *map(cells, results)]
    lines.insert(1, ["---"] * len(lines[0]))
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def tables_in(page):
    return dict(re.findall(r"## (.*)\n\n((?:\|.*\n)+)", MARKS.search(page.read_text())[0]))


def write_page(page, machine, tables):
    body = "".join(f"\n## {title}\n\n{text}" for title, text in tables.items())
    page.write_text(MARKS.sub(lambda found: f"{found[1]}{machine}\n{body}\n{found[2]}", page.read_text()))


def write_chart(path, page):
    from matplotlib.figure import Figure

    bars = []
    for title, text in tables_in(page).items():
        for work, _, peers, target in re.findall(
            r"(?m)^\| ([^|]*) \| ([^|]*) \| ([^|]*) \| ([^|]*) \|$", text
        ):
            if re.search(r"\dx ", target):
                ratio, peer = min(
                    (float(r), name)
                    for name, r in re.findall(r"([^; ][^;]*) [\d,.]+ \S+ \(([\d.]+)x\)", peers)
                    if name != our_command.NAME
                )
                bars.append((f"{title.partition(' and ')[0]}: {work}", peer, ratio))
    chart = Figure(figsize=(10, 0.9 + 0.26 * len(bars)), layout="constrained")
    axes = chart.subplots()
    colours = ["#2a7ab0" if ratio >= 1 else "#c4552d" for _, _, ratio in bars]
    drawn = axes.barh(
        [label for label, _, _ in bars], [ratio - 1 for _, _, ratio in bars], left=1, color=colours
    )
    for bar, (_, peer, ratio) in zip(drawn, bars, strict=True):
        axes.text(max(ratio, 1) * 1.05, bar.get_center()[1], f"{ratio:.1f}x {peer}", va="center", size=8)
    axes.set(
        xscale="log", xlim=(0.3, 900), ylim=(len(bars), -1), xlabel="The fastest peer's time over modelstow's"
    )
    axes.set_xticks([0.5, 1, 2, 5, 10, 50], ["0.5", "1", "2", "5", "10", "50"])
    axes.axvline(1, color="black", linewidth=0.8)
    axes.tick_params(axis="y", labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)
    chart.savefig(path, dpi=110)
