; A comparison with a missing value is false, so the row takes the else (second) branch.
(tree
  (format 1)
  (features
    (number "x"))
  (target "y" (classes "no" "yes"))
  (if (or (missing "x") (at-least 2 (> "x" 1) (> "x" 5) (not (> "x" 2))))
    (leaf "yes")
    (leaf "no")))
