; A comparison with a missing value is false, so the row takes the else (second) branch.
(ensemble
  (format 1)
  (features
    (number "x"))
  (target "y" (classes "a" "b"))
  (combine mean)
  (member :vote 1
    (ensemble
      (combine vote)
      (member :vote 1
        (if (<= "x" 0.5)
          (leaf "a")
          (leaf "b")))))
  (member :vote 1
    (leaf "b" :weights (1 3))))
