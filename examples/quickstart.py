"""Fit a tree to the Palmer penguins, print it, score it on held-out rows, and read it back."""

import csv
import random
from pathlib import Path

import treedsl as td

with (Path(__file__).parent / "data" / "penguins.csv").open(encoding="utf-8") as file:
    rows = list(csv.DictReader(file))
random.Random(0).shuffle(rows)

species = [row.pop("species") for row in rows]
penguins = [
    {
        name: None if not cell else cell if name in ("island", "sex") else float(cell)
        for name, cell in row.items()
    }
    for row in rows
]
X_train, X_test = penguins[:258], penguins[258:]
y_train, y_test = species[:258], species[258:]

learner = td.cart() >> td.stop(td.max_depth(3)) >> td.prune(td.cost_complexity(0.01))
tree = td.fit(learner, X_train, y_train)

print(tree)
print(f"Accuracy on {len(y_test)} held-out penguins: {td.score(tree, X_test, y_test):.3f}")
print("Read back from its text, it is the same tree:", td.loads(td.dumps(tree)) == tree)
