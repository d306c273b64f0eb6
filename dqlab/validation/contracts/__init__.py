"""Data contracts in the Open Data Contract Standard (ODCS), version 3, as rules and from rules.

writing     a suite as a contract
reading     one table of a contract as rules, and the list of what cannot be carried
properties  what a column's own fields demand
quality     the entries of `quality`
document    the contract's tables and references, and the rules found so far
patterns    regular expressions, which the standard searches for and dqlab matches whole
"""
