version: 1
rules:
  - rule: row_count
    low: 39
    high: 58
    per: {time: at, window: '1D', rows: 48}
    reason: Far fewer rows than usual mean a partial load, and far more a repeated one.
    evidence: 'Rows: 48 in 10 windows. It held in 10 of 10 windows that it was not fitted to.'
    suggested: a62a148d-ef17

  - rule: between
    column: size
    low: 42.2
    high: 57.7
    reason: The bounds leave room for rarer values than were seen, but not for a wrong unit.
    evidence: 'Seen: 45 to 54.97. It held in 10 of 10 windows that it was not fitted to.'
    suggested: '0b66f185-ef17'

  - rule: one_of
    column: mail
    values: [ann@example.org, bob@example.org]
    reason: The same few values keep coming.
    evidence: '2 values; the rarest, "bob@example.org", has 238 rows. It held in 10 of 10 windows that it was not fitted to.'
    suggested: '21d1f180-ef17'

  - rule: primary_key
    columns: [part]
    across_batches: once accepted
    reason: It identifies a row.
    evidence: None of 480 rows repeat an earlier one. It held in 10 of 10 windows.
    suggested: '2763c4ca-0e51'

  - rule: primary_key
    columns: [at]
    across_batches: once accepted
    reason: A series has one row for each time.
    evidence: None of 480 rows repeat an earlier one. It held in 10 of 10 windows.
    suggested: fc65ba0c-0e51
