"""Rules as SQL, built with SQLGlot: the translation of expressions, and the queries that check rules."""
