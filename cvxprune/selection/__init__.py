"""The choice of size: held-out evidence, and the search over sizes. It owns the judging rows.

============================  ==================================================================
plan, choice                  what one call asks for, and the way from there to a chosen model
inspection, labels, coverage  whether the labels are the model's, and the rows cover its data
balance                       the class weights that it declares, and those that its fit implies
folds, copies, division       splits of X, the model retrained on each, and who gets which rows
trial, members                one model with its builders and held-out rows; a wrapper's builders
evidence, closeness           which rows judge, by which guards, and what stands in for new rows
search, tuning, frontier      the sizes that are tried, their settings, and what is known of each
streaming                     the passes over all the rows, where the rest works on a sample
yardstick, account            the loss that is reported, and the evidence in words
============================  ==================================================================
"""
