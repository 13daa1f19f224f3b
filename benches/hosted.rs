//! Hosted control planes.

fn main() {}
