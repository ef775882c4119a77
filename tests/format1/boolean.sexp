; A comparison with a missing value is false, so the row takes the else (second) branch.
(tree
  (format 1)
  (features
    (boolean "x"))
  (target "y" (classes false true))
  (if (in "x" true)
    (leaf false)
    (leaf true)))
