"""The expression language of a rule's `where`, of pipelines and of the exports to SQL.

`parser` turns text into a `tree`, and nothing is ever run as code. `functions` has the arithmetic and the
functions, and `uses` infers what each column is taken for.
"""
