"""The test suite, and the real parts that it and the benchmarks run on."""
