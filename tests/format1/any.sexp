; A comparison with a missing value is false, so the row takes the else (second) branch.
(tree
  (format 1)
  (features
    (any "x"))
  (target "y" (classes "no" "yes"))
  (if (missing "x")
    (leaf "yes")
    (leaf "no")))
