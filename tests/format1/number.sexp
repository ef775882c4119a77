; A comparison with a missing value is false, so the row takes the else (second) branch.
(tree
  (format 1)
  (features
    (number "x"))
  (target "y" (classes "large" "least" "listed" "other"))
  (if (<= "x" -inf)
    (leaf "least")
    (if (> "x" 1e+22)
      (leaf "large")
      (if (in "x" 0.1 2)
        (leaf "listed")
        (leaf "other")))))
