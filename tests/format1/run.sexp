(run
  (format 1)
  (version "0.1.0")
  (seed 3)
  (data
    (rows 3)
    (target "a9f55de1454ba5d1fb2a3c345bfae870")
    (weights "b42591669cb35e62dcc08bd6156ba304")
    (column "c" "e0898e453287f7b3ee98bc930ab83a80")
    (column "x" "b16aaaa24219d1e69e01bf0e236ff29e"))
  (learner
    (split (or thresholds subsets) :by gini))
  ; A comparison with a missing value is false, so the row takes the else (second) branch.
  (tree
    (format 1)
    (features
      (category "c")
      (number "x"))
    (target "y" (classes "a" "b"))
    (if (<= "x" 1.5)
      (leaf "a" :weights (1 0))
      (leaf "b" :weights (0 2)))))
