; A comparison with a missing value is false, so the row takes the else (second) branch.
(tree
  (format 1)
  (features
    (ordered "x" "low" "middle" "high"))
  (target "y" (classes "no" "yes"))
  (if (<= "x" "middle")
    (leaf "yes")
    (leaf "no")))
