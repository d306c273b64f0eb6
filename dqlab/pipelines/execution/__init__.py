"""How a job runs. Each file calls those below it.

run           one job: the checks, the passes, and bringing the output into view
summary       the manifest's rows, verdict and histograms, from what the passes counted
provenance    all that the output depends on, and so whether earlier work still holds
source_types  the type of a file's column that has stray cells
passes        which passes over the input the steps need, and their order
text_types    the casts that are added where text reaches a step that needs values
partition     one pass over one partition, on a thread or a worker
batch         one batch through the steps, and what is counted of it
staging       the hidden folder, and the files that are written into it
"""
