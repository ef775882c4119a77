; A comparison with a missing value is false, so the row takes the else (second) branch.
(tree
  (format 1)
  (features
    (number "x")
    (boolean "z"))
  (target "y" (classes "no" "yes"))
  (if (<= (+ (* 0.5 "x") (* -1 "z")) 3)
    (leaf "yes")
    (leaf "no")))
