"""One function for each question, from a frozen request to a typed answer.

The tab, the command and the Python API all call these, so they cannot disagree.
"""
