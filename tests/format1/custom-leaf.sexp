; A comparison with a missing value is false, so the row takes the else (second) branch.
(tree
  (format 1)
  (features
    (number "x"))
  (target "y" number)
  (if (<= "x" 0)
    (model (ramp "x"))
    (model (ramp "x" :slope 2.5) :mean 5 :weight 4 :spread 1.5)))
