"""The choice of size: held-out evidence, and the search over sizes. It owns the judging rows.

================  ============================================================================
plan              what one call asks for
labels, coverage  whether the labels are the model's, and the rows cover what it was trained on
balance           the class weights that the model declares, and those that only its fit keeps
folds             splits of X, and copies of the model regrown on them
trial             one model, its builders, and the rows that are held out from both
evidence          which trials there are, and which guards their rows must satisfy
yardstick         the loss that is reported
search, frontier  the sizes that are tried, and the one that is chosen
================  ============================================================================
"""
