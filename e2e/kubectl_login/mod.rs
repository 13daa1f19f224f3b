//! `portcullis login`, `credential` and `logout`, with real kubectl.

pub mod terminal;
