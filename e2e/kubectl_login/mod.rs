//! `login`, `credential` and `logout`.
