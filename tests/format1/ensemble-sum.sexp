; A comparison with a missing value is false, so the row takes the else (second) branch.
(ensemble
  (format 1)
  (features
    (number "x"))
  (target "y" (classes "a" "b"))
  (combine sum :start (0 0.5))
  (member :vote 0.25 :to "b"
    (if (<= "x" 0.5)
      (leaf 2.0)
      (leaf -4.0))))
