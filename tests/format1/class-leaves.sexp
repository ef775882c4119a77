; A comparison with a missing value is false, so the row takes the else (second) branch.
(tree
  (format 1)
  (features
    (number "x"))
  (target "t" (classes "a" "b"))
  (if (> "x" 1)
    (leaf "a" :weights (1.5 0.5))
    (if (> "x" 0)
      (leaf "b" :probabilities (0.125 0.875))
      (leaf "b"))))
