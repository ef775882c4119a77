; A comparison with a missing value is false, so the row takes the else (second) branch.
(tree
  (format 1)
  (features
    (number "x"))
  (target "y" (classes "a" "b"))
  (if (> "x" 0)
    (leaf "a" :weights (6 0) :smoothing 1)
    (leaf "b" :weights (0 1) :smoothing 0.5)))
