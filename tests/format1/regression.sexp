; A comparison with a missing value is false, so the row takes the else (second) branch.
(tree
  (format 1)
  (features
    (number "x"))
  (target "t" number)
  (if (> "x" 0)
    (leaf 2.5 :weight 4 :spread 0.5)
    (leaf -1.0)))
