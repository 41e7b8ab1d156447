"""Distil an ensemble into a smaller one: rows and a budget in, candidates out.

Nothing here sees a tolerance or a judging row.

============================  ===============================================================
targets, queries              the distillation set, and a ranker's
splits, features              the split candidates, and the few features that they may test
pursuit                       a model built split by split, every value refitted
proposals, offers             its promising splits, and the choice among them
indicators, monotone          its splits as columns of a regression, and their signs
regrow, single_tree           a given number of trees, each grown to suit the others
symmetric                     trees with one split for each level
own_trees, forward, collapse  the original's trees selected, and their weakest subtrees merged
leaves, bounds, weights       the convex refits of leaf values and of tree weights
sketch, histograms, bitsets   growing trees, and sums over their rows
elimination, triangular       the linear algebra of forward and backward selection
constants                     the tuned constants, with their reasons
============================  ===============================================================
"""
