; A comparison with a missing value is false, so the row takes the else (second) branch.
(tree
  (format 1)
  (features
    (category "word")
    (number "x"))
  (target "y" (classes "a" "b" "c"))
  (branch (bands "x" (list 1.0 2.5))
    (leaf "a")
    (branch (starts-with "word" "un")
      (leaf "b")
      (leaf "c"))
    (leaf "a")))
