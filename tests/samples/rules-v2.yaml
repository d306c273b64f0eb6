version: 2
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

  - rule: freshness
    column: at
    max_age: '36500D'
    tz: Asia/Tokyo

  - rule: drift
    column: code
    reference:
      values:
        - a0
        - a1
        - a10
        - a11
        - a12
        - a13
        - a14
        - a15
        - a16
        - a17
        - a18
        - a19
        - a2
        - a20
        - a21
        - a22
        - a23
        - a24
        - a25
        - a26
        - a27
        - a28
        - a29
        - a3
        - a30
        - a31
        - a32
        - a33
        - a34
        - a35
        - a36
        - a37
        - a38
        - a39
        - a4
        - a40
        - a41
        - a42
        - a43
        - a44
        - a45
        - a46
        - a47
        - a48
        - a49
        - a5
        - a50
        - a51
        - a52
        - a53
      counts: [10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 10, 100]
      sample:
        hashes: '00d37823087a3b7c08ed02450920f6a50c1bfefa1096731510dc3f4c1568b13419bb658f1b60ebf81c620ca32c1ce6f933a78b8b35361ce2429ea74b48bdf7ad4a3d80824b3571bc54fe71ec55b54c105a981a975dde76a45df0218e61e440e9656dd8fb65a6e3c6665e55ca66a219d567ca84a46a77022c6bbf038d6f5b74357a578dfb7c162d5b84b8c39f86951084897d54058ca873d395472514955b92d8a1468cfda2b6e6daa35a4a6dadcc62a7af86040bb502e33bb52d4a50b845bb05b9f523ffbee8ea0bc75f3760d000b12fd0026011d042e420d14cad55da5ee330db7da539dc007e2ae4539541e6142117'
        unseen: 0.0
      missing: 0
