"""Stand-ins and drivers that the tests, benchmarks and scripts share. Not part of the package."""
