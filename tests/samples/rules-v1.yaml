version: 1
rules:
  - rule: schema
    columns: {id: number, country: text, ts: timestamp}
    exact: true

  - rule: not_null
    column: {tuple: [price, max]}
    max_share: 1.0e-05

  - rule: has_type
    column: qty
    type: integer
    parse: true

  - rule: between
    column: qty
    low: 0
    high: 1000.5
    inclusive: left
    where: country == 'NO'

  - rule: between
    column: ts
    low: '2024-01-01 00:00:00'

  - rule: one_of
    column: country
    values: ['NO', 'yes', '00501', '1e3', 'Åland']
    severity: warning

  - rule: matches
    column: code
    pattern: '[A-Z]{3}\d+'
    name: 'Codes: three letters'

  - rule: length
    column: '2013'
    low: 1
    high: 8
    max_count: 2

  - rule: unique
    columns: [0, id]

  - rule: primary_key
    columns: [id]
    across_batches: true

  - rule: foreign_key
    columns: [shop]
    table: shops
    references: [id]
    by: [country]

  - rule: compare
    left: start
    operator: '<='
    right: end
    where: {country: ['NO', null]}

  - rule: same_sign
    left: qty
    right: total
    opposite: true

  - rule: determines
    columns: [shop]
    dependent: country

  - rule: increasing
    column: id
    strict: true

  - rule: satisfies
    columns: [country]
    function: common.country_code
    arguments: {letters: 2}

  - rule: row_count
    low: 700
    high: 1100
    per: {time: ts, window: '1D', tz: Europe/Oslo, rows: 900}

  - rule: expected_groups
    columns: [country, shop]
    groups: [['NO', 1], [SE, 2]]

  - rule: metric
    columns: [qty]
    metric: quantile
    high: 50
    arguments: {q: 0.9}

  - rule: correlation
    left: qty
    right: total
    low: -1
    high: -0.5

  - rule: drift
    column: qty
    reference: {up_to: [1, 5], counts: [60, 30, 10]}

  - rule: max_gap
    column: ts
    longest: '6h'

  - rule: frequency
    column: ts
    every: '1h'

  - rule: freshness
    column: ts
    max_age: '2D'

  - rule: no_leakage
    target: returned
    ignore: [id]

  - rule: no_spikes
    column: qty
    size: 20.5
    time: ts
    by: [shop]

  - rule: not_flat
    column: qty
    max_rows: 12
    time: ts
    ignore: [0]
