"""The choice of size: held-out evidence, and the search over sizes. It owns the judging rows.

============================  ==================================================================
plan, choice                  what one call asks for, and the way from there to a chosen model
inspection, labels, coverage  whether the labels are the model's, and the rows cover its data
balance                       the class weights that it declares, and those that its fit implies
folds, division, trial        copies regrown in folds, each with its builders and held-out rows
evidence, closeness           which rows judge, by which guards, and what stands in for new rows
search, tuning, frontier      the sizes that are tried, their settings, and what is known of each
yardstick, account            the loss that is reported, and the evidence in words
============================  ==================================================================
"""
