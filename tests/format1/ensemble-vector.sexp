; A comparison with a missing value is false, so the row takes the else (second) branch.
(ensemble
  (format 1)
  (features
    (number "x"))
  (target ("p" "q") number)
  (combine sum :start (1 10))
  (member :vote 0.5 :to "p"
    (if (<= "x" 0.5)
      (leaf 1.0)
      (leaf 2.0)))
  (member :vote 0.5 :to "q"
    (leaf -4.0)))
