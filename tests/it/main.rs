//! Every integration test, in one binary.

#[allow(dead_code)]
mod fakes;
mod packaging;
mod rocm;
mod workloads;
