"""Distil an ensemble into a smaller one: rows and a budget in, candidates out.

Nothing here sees a tolerance or a judging row.

==============================  =============================================================
targets, splits                 the distillation set, and the split candidates
builders                        the means below, put together to fill a budget
pursuit, proposals, indicators  a model built split by split, every value refitted
regrow                          a given number of trees, each grown to suit the others
forward, collapse               whole trees selected, and their weakest subtrees merged
leaves, bounds, weights         the convex refits of leaf values and of tree weights
sketch, histograms, bitsets     growing trees, and sums over their rows
elimination                     the step that forward and backward selection share
constants                       every tuned constant, with its reason
==============================  =============================================================
"""
