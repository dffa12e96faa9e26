//! Every integration test, in one binary.

mod action;
mod cli;
#[allow(dead_code)]
mod fakes;
mod layout;
mod manual;
mod packaging;
mod rocm;
mod simulation;
mod workloads;
