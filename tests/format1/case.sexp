; A comparison with a missing value is false, so the row takes the else (second) branch.
(tree
  (format 1)
  (features
    (category "x"))
  (target "y" (classes 1 2 3))
  (case "x"
    (("a" "b") (leaf 1))
    (("c" else) (leaf 2))
    ((missing) (leaf 3))))
