"""Users' data on its way to the network: pairing, summaries and encoding."""
