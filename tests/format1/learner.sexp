(learner
  (split (or thresholds subsets) :by gini)
  (require (and (min-leaf-rows 2) (gain-above 0.01)))
  (order best-first)
  (stop (or (max-leaves 8) (and (max-depth 3) (fewer-rows-than 20))))
  (leaves constant))
