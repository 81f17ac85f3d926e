//! A scripted model for the demo, the tests and the benchmarks.
