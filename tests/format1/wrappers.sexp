(learner
  (tune (list (bag (adaboost (learner (split thresholds) (stop (max-depth 1))) :rounds 5) :n-trees 3 :share 0.5 :replace false) (boost (learner (split thresholds :by (newton :ridge 1.0)) (stop (max-depth 1))) log-loss :rate 0.5 :patience 2))))
