; A comparison with a missing value is false, so the row takes the else (second) branch.
(tree
  (format 1)
  (features
    (clock "x"))
  (target "y" (classes "no" "yes"))
  (if (> "x" "14:30:00")
    (leaf "yes")
    (leaf "no")))
