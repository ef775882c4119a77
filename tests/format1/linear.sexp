; A comparison with a missing value is false, so the row takes the else (second) branch.
(tree
  (format 1)
  (features
    (category "c")
    (number "x"))
  (target "y" number)
  (if (> "x" 5)
    (linear (+ 0.5))
    (linear (+ 1 (* 2 "x" :missing 3) (* 5 (in "c" "p"))) :mean 7.5 :weight 4 :spread 0.5)))
