; A comparison with a missing value is false, so the row takes the else (second) branch.
(tree
  (format 1)
  (features
    (duration "x"))
  (target "y" (classes "no" "yes"))
  (if (and (> "x" "-PT0.5S") (<= "x" "P2DT3H30M"))
    (leaf "yes")
    (leaf "no")))
