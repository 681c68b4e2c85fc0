"""Draws docs/performance.svg from the ratios in the tables of docs/performance.md."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"

text = (DOCS / "performance.md").read_text("utf-8")
rows = re.findall(r"^\| `(\w+)` .*\| \*\*([\d,.]+)\*\* \|$", text, re.MULTILINE)[::-1]
ratios = [float(ratio.replace(",", "")) for _, ratio in rows]

plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "slicpy"})
figure, axes = plt.subplots(figsize=(6.5, 3.8), layout="constrained")
bars = axes.barh([name for name, _ in rows], [ratio - 1 for ratio in ratios], left=1)
axes.bar_label(bars, [f"{ratio}x" for _, ratio in rows], padding=3)
axes.set(xscale="log", xlim=(1, 3 * max(ratios)))
axes.set_xlabel("Effective draws a second, over the best peer's")
axes.spines[["top", "right"]].set_visible(False)
figure.savefig(DOCS / "performance.svg", metadata={"Date": None, "Creator": None})
