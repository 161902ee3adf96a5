"""The experiments of Chergui et al. (2018), and our learner on the same rows."""
