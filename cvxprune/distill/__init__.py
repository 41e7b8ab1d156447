"""The machinery behind the refitting methods.

=========== ===================================================================
lesson      real and synthetic rows, their targets, and the choice of settings
elimination the step that forward and backward selection share
selection   forward selection of whole trees
weights     the refit of their weights
leaves      the refit of all leaf values, and the collapse of weak subtrees
votes       the leaves of AdaBoost's trees, made votes again after a collapse
vocabulary  the ensemble's own splits, and the best of them for a set of rows
sketch      a tree while it is being grown
indicators  a linear model on the indicators of nodes
pursuit     a small model built split by split
regrowth    whole trees grown again, one at a time
workshop    all of these, put together to build a model of a given size
=========== ===================================================================
"""
