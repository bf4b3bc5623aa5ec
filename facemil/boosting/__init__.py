"""Semi-supervised multiple instance boosting (Köstinger et al. 2011). It knows only arrays.

loss.py       how instances' scores become bags' probabilities, and the loss on those
bags.py       bags and their labels, in each form in which a caller may give them
stumps.py     one fitted classifier
rounds.py     the fit of one classifier: `boost`
ensemble.py   several classifiers of the same bags, averaged
selection.py  with few bags, the choice between the ensemble and a simpler model
estimator.py  the ensemble as a scikit-learn classifier: `SSMILBoost`
storage.py    the file that `SSMILBoost.save` writes
"""
