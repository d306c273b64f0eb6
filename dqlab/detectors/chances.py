"""The confidence of every fix: the estimated chance that yes is the right answer to its question.

A count such as 4/4 is how many such questions were right in benchmarks/confidence.py. Counts are small, so a
value lies between its count and a judgement of the evidence. One with no count is a judgement alone.
"""

# From this one up, yes is presumed: the search goes on as if the fix were applied.
LIKELY = 0.9
# Two readings, and nothing in the data to choose by.
EVEN = 0.5

# Changes of form.
PADDING = 0.99
ONE_READING = PLAIN_MARKER = 0.95

# Missing values in disguise.
MARKER_AMONG_NUMBERS = 0.9  # 4/4
MARKER_AMONG_WORDS = 0.7  # 2/2, but "Nan" is a name, and "NA" a region.
NON_ANSWER = 0.5  # It is rightly found, but "Unknown" may be worth keeping.

# Numbers and dates.
USUAL_PLACEHOLDER, DOUBTFUL_PLACEHOLDER = 0.9, 0.6
ZERO_APART, ZERO_BY_NAME = 0.8, 0.7  # 6/6 by name, model-labelled
FAR_EXTREME, NEAR_EXTREME, CLIPPED_EXTREME = 0.8, 0.5, 0.4  # 1/1 far
WRONG_CENTURY = WRONG_UNIT = 0.8  # 1/1 of centuries
WRONG_SIGN = 0.6
IMPOSSIBLE_VALUE, PAST_A_USUAL_BOUND, DEFAULT_VALUE = 0.9, 0.7, 0.7
SPIKE, SPIKE_IF_JUMPY, FLAT_RUN = 0.8, 0.6, 0.7
OUTSIDE_A_RULE = 0.85

# Numbers in text.
CONVERTED_UNITS = PERCENT_AMONG_FRACTIONS = PADDED_NUMBER = 0.8
MAGNITUDE_SUFFIX = 0.7
CODE_AS_NUMBER = 0.4
PERCENT_AS_FRACTION = 0.3  # 0/3

# Damaged text.
DECODED = 0.95  # 1/1
GUESSED_ENCODING = LOST_ZEROS = 0.85  # 2/2 each
APPENDED_TEXT = 0.9  # 1/1
RESHAPED = 0.8  # 2/2
BLANKED_DAMAGE = 0.6  # 3/3, but the value may be worth mending by hand.

# Spellings.
CARELESS_CASE, OTHER_CASE, MEANINGFUL_CASE = 0.9, 0.7, 0.3  # 11/11, 3/6, 3/5
SCATTERED_SLIPS, NEAR_SPELLING, FEW_SLIPS, RECURRING_SPELLING = 0.9, 0.8, 0.7, 0.6  # 3/3 scattered, 2/2 near
RARE_SPELLING = 0.1  # 0/1

# Cells that others outvote.
OUTVOTED_SLIPS, OUTVOTED_SLIP = 0.95, 0.9  # 14/14, 2/2
OUTVOTED_VALUE = OUTSIDE_ITS_RANGE = 0.7  # 6/7 together
OUTVOTED_SPELLING = DOUBTFUL_VOTE = 0.6  # 0/2 of spellings, whose clean twin keeps them.
OUTVOTED_SOURCE = 0.7  # 2/3, at lower values; the most that the shares of a vote can give.
LONE_EXCEPTION = 0.5

# Rows.
COPY_OF_A_KEY, COPY_OF_A_NAMED_ROW, EQUAL_ROWS = 0.95, 0.8, 0.5  # 1/2 of equal rows
SHARED_KEY, SHARED_TIME = 0.8, 0.6
