"""Random HLO graphs with error bounds for their results.

intervals  the range that a correct implementation's result must lie in, for each operation
builder    HLO text, with such a range for every element of every instruction
arithmetic, layout, contractions, control: the steps that extend a graph
families   graph generators
"""
