"""Semi-supervised multiple instance boosting (Köstinger et al. 2011). It knows only arrays."""
