; A comparison with a missing value is false, so the row takes the else (second) branch.
(tree
  (format 1)
  (features
    (number "x"))
  (target "y" (classes "no" "yes"))
  (case "x"
    ((1 2.5 missing) (leaf "yes"))
    (else (leaf "no"))))
