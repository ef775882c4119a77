; A comparison with a missing value is false, so the row takes the else (second) branch.
(tree
  (format 1)
  (features :by position
    (number "x0")
    (number "x1"))
  (target "y" (classes "no" "yes"))
  (if (> "x1" 0)
    (leaf "yes")
    (leaf "no")))
