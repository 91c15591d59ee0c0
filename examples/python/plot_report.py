"""Loads a report's facts and series into pandas, and plots one of its curves."""

import argparse
import json
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd

Run = dict[str, Any]


def facts(run: Run) -> pd.DataFrame:
    """A row for each fact. One that has no value has NaN, and a status that says why."""
    table = pd.DataFrame.from_dict(run["facts"], orient="index")
    return table.reindex(index=list(run["facts"]), columns=["status", "value", "unit", "reason"])


def series(run: Run, name: str) -> pd.DataFrame:
    """A series: what was varied, then the main result, then any others."""
    columns = run["series"][name]["columns"]
    return pd.DataFrame({heading(column): column["values"] for column in columns})


def heading(column: dict[str, Any]) -> str:
    return f"{column['name']} ({column['unit']})" if column["unit"] else str(column["name"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path, help="what `warpscope --json` saved")
    parser.add_argument("picture", type=Path, help="the plot to write, such as latency.png")
    parser.add_argument("--series", default="latency.sweep", help="default: %(default)s")
    args = parser.parse_args()

    run: Run = json.loads(args.report.read_bytes())["runs"][0]
    if args.series not in run["series"]:
        parser.error(f"there is no series {args.series}. The run has: {', '.join(run['series'])}")
    print(facts(run).query("unit == 'cycles'")[["value", "unit"]].to_string())

    curve = series(run, args.series)
    varied, result = curve.columns[:2]
    title = f"{run['device']['name']}\n{run['series'][args.series]['title']}"
    # Sweeps double their sizes, which a logarithmic axis spaces evenly.
    is_a_sweep = varied.endswith("(B)") and bool(curve[varied].min() > 0)
    style = ".-" if is_a_sweep else "."
    curve.plot(
        x=varied, y=result, ylabel=result, title=title, logx=is_a_sweep, style=style, legend=False
    )
    plt.savefig(args.picture, bbox_inches="tight")


if __name__ == "__main__":
    main()
