"""How much worse a candidate will be on new data, and which candidate to return.

=========  ====================================================================
synthetic  rows that the model has not memorised
balance    the class weights that the model was trained with
evidence   the rows to judge on, and how far their labels can be trusted
measure    a loss or a scikit-learn metric, compared between two models
judge      the verdict on one candidate
ledger     the verdicts so far, and the choice among them
=========  ====================================================================
"""
