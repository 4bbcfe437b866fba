"""What our commits note in a table's properties and snapshots. Properties outlast a rollback and expiry."""

# In both: the commit's entry in the ledger.
MARKER = "event-pipeline.marker"
# In the summary of a snapshot that changes no row: `compaction` or `manifests`.
UPKEEP = "event-pipeline.upkeep"
# The fields that are ours, as we last left them.
OWN_SCHEMA = "event-pipeline.schema"
# The ids of the string fields that hold times of day.
TEXT_TIMES = "event-pipeline.text-times"
# Names the latest change that another engine made to the rows, as of our last commit.
FOREIGN_WRITE = "event-pipeline.foreign-write"
# The ids of the files whose rows `verify --repair` has begun to put right.
TO_REBUILD = "event-pipeline.to-rebuild"
# The names of dropped columns that `verify --repair` has added again, and left empty to spare another engine's changes.
TO_REFILL = "event-pipeline.to-refill"
