; A comparison with a missing value is false, so the row takes the else (second) branch.
(tree
  (format 1)
  (features
    (category "x"))
  (target "y" (classes "no" "yes"))
  (if (in "x" "" "a\"b\n" "else" "é")
    (leaf "yes")
    (leaf "no")))
