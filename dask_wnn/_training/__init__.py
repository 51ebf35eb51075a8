"""Training: mixing rows into shards, rounds of local SGD, and online updates."""
