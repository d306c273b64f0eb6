version: 2
fixes:
  - fix: correct
    column: city
    by: shop
    table: {1: Oslo, 2: Bodø}
    only_strays: true
    always: [1]
    independent: true
    assumes: [{fix: trim, column: city}]

  - fix: parse_number
    column: size
    decimal: ','
    units: {kg: 1, g: 1}
    exact_decimals: 1
    missing: [N/A]
    independent: true

  - fix: parse_date
    column: at
    question: 'So?'
    formats: ['%d/%m/%y']
    latest_year: 2030

  - fix: impute
    column: 7
    method: median
    only: blanked
    independent: true
    assumes: [{fix: blank, column: 7, high: 50}]
