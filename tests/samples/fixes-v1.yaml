version: 1
fixes:
  - fix: trim
    column: city
    reason: Padded.
    confidence: 0.99

  - fix: blank
    column: size
    values: [N/A, -999]
    high: 1000

  - fix: map
    column: city
    mapping: {Olso: Oslo, 'NO': '010', time: x}

  - fix: correct
    column: city
    by: shop
    table: {1: Oslo}
    fill_missing: true

  - fix: parse_number
    column: size
    decimal: ','
    units: {kg: 1, g: 0.001}

  - fix: parse_date
    column: at
    formats: ['%Y-%m-%d', '%d/%m/%Y']

  - fix: clip
    column: size
    low: 0

  - fix: blank_spikes
    column: 7
    time: at
    size: 20
    groups: [shop]

  - fix: blank_flat
    column: 7
    time: at
    max_rows: 2
    groups: [shop]
    ignore: [0]

  - fix: drop_duplicates

  - fix: collapse
    key: [shop, at]
    choices: {size: mean}

  - fix: impute
    column: 7
    method: linear
    time: at
    groups: [shop]
    max_gap: 1

  - fix: clip
    column: size
    question: 'Really?'
    high: 1
