"""The machines that a testnet runs on: this one, or the workers of a Dask cluster."""
