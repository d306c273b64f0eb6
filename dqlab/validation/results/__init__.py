"""What a validation gives: an outcome for each rule, and the report of them all."""
