; A comparison with a missing value is false, so the row takes the else (second) branch.
(ensemble
  (format 1)
  (features
    (number "x"))
  (target "y" (classes "a" "b"))
  (combine vote)
  (member :vote 1.5
    (if (<= "x" 0.5)
      (leaf "a" :weights (5 4))
      (leaf "b")))
  (member :vote 0.5
    (if (<= "x" 1.5)
      (leaf "b")
      (leaf "a"))))
