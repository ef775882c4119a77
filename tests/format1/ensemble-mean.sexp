; A comparison with a missing value is false, so the row takes the else (second) branch.
(ensemble
  (format 1)
  (features
    (number "x"))
  (target "y" number)
  (combine mean)
  (member :vote 1
    (if (<= "x" 0.5)
      (leaf 1.0)
      (leaf 4.0)))
  (member :vote 3
    (leaf 2.0)))
