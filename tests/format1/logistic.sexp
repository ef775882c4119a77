; A comparison with a missing value is false, so the row takes the else (second) branch.
(tree
  (format 1)
  (features
    (number "x"))
  (target "y" (classes "a" "b" "c"))
  (logistic (+ 0) (+ 0 (* 2 "x" :missing 3)) (+ -inf) :weights (3 1 0)))
