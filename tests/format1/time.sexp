; A comparison with a missing value is false, so the row takes the else (second) branch.
(tree
  (format 1)
  (features
    (time "x"))
  (target "y" (classes "no" "yes"))
  (if (and (> "x" "2024-03-01") (<= "x" "2024-03-01T14:30:00.250000Z"))
    (leaf "yes")
    (leaf "no")))
