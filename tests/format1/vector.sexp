; A comparison with a missing value is false, so the row takes the else (second) branch.
(tree
  (format 1)
  (features
    (number "x"))
  (target ("u" "v") number)
  (if (> "x" 0)
    (leaf (1.0 2.5) :weight 4 :spread (0 0.5))
    (leaf (3.0 4.0))))
