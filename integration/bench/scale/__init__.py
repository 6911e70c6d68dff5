"""Whether queries, compaction and ingest keep their cost as the lake and the list of tenants grow."""
